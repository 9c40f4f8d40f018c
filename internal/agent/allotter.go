package agent

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// An Allotter is a Machine that has a say in its pods' cgroups, as when it gives a container CPUs of its own. Its
// methods may be called at any time. Where one reports a change, the limits of other pods may have changed too.
type Allotter interface {
	// Allot is called as a pod is admitted, and again after a restart. admitted says which other pods still are.
	Allot(pod *corev1.Pod, admitted func(types.UID) bool) (changed bool, refusal *lifecycle.Event)
	// Reclaim is called once a pod has no containers left.
	Reclaim(uid types.UID) (changed bool, err error)
	// Adjust returns the limits to put in force for a container, or with no name for the pod. Adjusting them again
	// changes nothing.
	Adjust(uid types.UID, container string, asked runtime.Resources) runtime.Resources
	// Resizable is false for a pod whose allotment cannot follow a resize.
	Resizable(pod *corev1.Pod) bool
}

func (n *node) allot(pod *corev1.Pod) *lifecycle.Event {
	allotter, ok := n.machine.(Allotter)
	if !ok {
		return nil
	}
	changed, refusal := allotter.Allot(pod, func(uid types.UID) bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		_, admitted := n.claims[uid]
		return admitted
	})
	if changed {
		n.wakeAll()
	}
	return refusal
}

func (n *node) reclaimAllotment(uid types.UID) error {
	allotter, ok := n.machine.(Allotter)
	if !ok {
		return nil
	}
	changed, err := allotter.Reclaim(uid)
	if changed {
		n.wakeAll()
	}
	return err
}

func (n *node) resizable(pod *corev1.Pod) bool {
	allotter, ok := n.machine.(Allotter)
	return !ok || allotter.Resizable(pod)
}

func (w *worker) adjust(container string, asked runtime.Resources) runtime.Resources {
	if allotter, ok := w.node.machine.(Allotter); ok {
		return allotter.Adjust(w.uid, container, asked)
	}
	return asked
}

// readjust brings running containers up to date with what other pods have taken or given back.
func (w *worker) readjust(ctx context.Context) error {
	if _, ok := w.node.machine.(Allotter); !ok || !w.state.Sandbox().Ready {
		return nil
	}
	containers, failure := w.node.runtime.ListContainers(ctx, w.state.Sandbox().ID)
	for _, c := range containers {
		if adjusted := w.adjust(c.Name, c.Resources); c.Running && adjusted != c.Resources {
			failure = errors.Join(failure, w.node.observed.UpdateContainer(ctx, c.ID, adjusted))
		}
	}
	return failure
}
