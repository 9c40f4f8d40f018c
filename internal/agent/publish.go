package agent

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

// status returns the pod's status as it now is, and whether that is news to the API server.
func (w *worker) status() (status corev1.PodStatus, changed bool) {
	if w.gone {
		return status, false
	}
	r := w.node.agent.Release
	node := lifecycle.Node{
		IP: w.node.ip, Runtime: w.node.runtime.Name(), ShowResources: r.Enabled("InPlacePodVerticalScaling"),
		ShowAllocated:  r.Enabled("InPlacePodVerticalScaling") && r.Minor() != 32, // which alone has it behind another gate
		ShowGeneration: r.Enabled("PodObservedGenerationTracking"),
	}
	status = w.state.Status(withResources(w.pod, w.granted), node, w.now())
	w.resizing.show(r, &status, w.now())
	return status, !equality.Semantic.DeepEqual(&status, &w.pod.Status)
}

func (w *worker) publish(ctx context.Context) error {
	status, changed := w.status()
	if !changed {
		return nil
	}
	if err := w.write(ctx, status); err != nil && !w.node.stopsUnheard(err) {
		return err
	}
	return nil
}

// stopsUnheard is true of a failed write that a node which is being drained cannot hope to make good: no server answers,
// or none lets it in.
func (n *node) stopsUnheard(err error) bool {
	_, drainLimit := n.mode()
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return drainLimit != nil && (!answered || apierrors.IsUnauthorized(err))
}

// publishMeanwhile begins a write that a slow action need not wait for, and returns the function that does wait. A
// failure is met again, and handled, when the sync ends.
func (w *worker) publishMeanwhile(ctx context.Context) (wait func()) {
	status, changed := w.status()
	if !changed {
		return func() {}
	}
	old, outcome := w.pod, make(chan *corev1.Pod, 1)
	go func() {
		written, _ := w.node.writeStatus(ctx, old, status)
		outcome <- written
	}()
	return func() { w.pod = <-outcome }
}

func (w *worker) write(ctx context.Context, status corev1.PodStatus) (err error) {
	w.pod, err = w.node.writeStatus(ctx, w.pod, status)
	return err
}

// writeStatus returns the pod as it was, if it fails.
func (n *node) writeStatus(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) (*corev1.Pod, error) {
	updated := *pod
	updated.Status = status
	written, err := client.Pods.On(n.client).UpdateStatus(ctx, &updated)
	if err != nil {
		return pod, err
	}
	return written, nil
}
