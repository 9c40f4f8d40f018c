package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// resizeStatus says why a resize is not done yet. The zero value means that none is under way.
type resizeStatus struct {
	stage   corev1.PodResizeStatus
	message string
}

// allocation holds the resources that the node has granted to each container. During a resize the spec is ahead of it.
type allocation map[string]corev1.ResourceRequirements

func resourcesAskedFor(pod *corev1.Pod) allocation {
	asked := allocation{}
	for _, m := range lifecycle.Members(pod) {
		if m.Role != lifecycle.Ephemeral {
			asked[m.Name] = corev1.ResourceRequirements{Requests: m.Resources.Requests, Limits: m.Resources.Limits}
		}
	}
	return asked
}

// resourcesInForce reads an allocation back from the status, which is how it survives a restart.
func resourcesInForce(pod *corev1.Pod) allocation {
	granted := resourcesAskedFor(pod)
	for _, status := range lifecycle.Statuses(pod) {
		if status.Resources != nil {
			granted[status.Name] = *status.Resources
		}
	}
	return granted
}

// withResources returns the pod as it is with this allocation.
func withResources(pod *corev1.Pod, granted allocation) *corev1.Pod {
	copied := *pod
	copied.Spec.InitContainers, copied.Spec.Containers = slices.Clone(pod.Spec.InitContainers), slices.Clone(pod.Spec.Containers)
	for _, m := range lifecycle.Members(&copied) {
		if resources, known := granted[m.Name]; known {
			m.Resources.Requests, m.Resources.Limits = resources.Requests, resources.Limits
		}
	}
	return &copied
}

// containerLimits falls back on the pod's own limits where the container has none.
func containerLimits(pod *corev1.Pod, m lifecycle.Member) runtime.Resources {
	limit := func(name corev1.ResourceName) int64 {
		quantity, own := m.Resources.Limits[name]
		if !own && pod.Spec.Resources != nil {
			quantity = pod.Spec.Resources.Limits[name]
		}
		return amountOf(name, quantity)
	}
	return runtime.Resources{
		CPURequestMillis: amountOf(corev1.ResourceCPU, m.Resources.Requests[corev1.ResourceCPU]),
		CPULimitMillis:   limit(corev1.ResourceCPU), MemoryLimitBytes: limit(corev1.ResourceMemory),
	}
}

// PodLimits limits a resource only if every container is limited in it.
func PodLimits(pod *corev1.Pod) runtime.Resources {
	totals := resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})
	limits := runtime.Resources{
		CPURequestMillis: claimOf(pod).amounts[corev1.ResourceCPU],
		CPULimitMillis:   totals.Cpu().MilliValue(), MemoryLimitBytes: totals.Memory().Value(),
	}
	for _, m := range lifecycle.Members(pod) {
		own := containerLimits(pod, m)
		if m.Role != lifecycle.Ephemeral && own.CPULimitMillis == 0 {
			limits.CPULimitMillis = 0
		}
		if m.Role != lifecycle.Ephemeral && own.MemoryLimitBytes == 0 {
			limits.MemoryLimitBytes = 0
		}
	}
	return limits
}

// resize grants what the spec asks for if there is room, and returns the pod with what is in force.
func (w *worker) resize(ctx context.Context) (*corev1.Pod, error) {
	asked := resourcesAskedFor(w.pod)
	if w.resizing = (resizeStatus{}); equality.Semantic.DeepEqual(asked, w.granted) {
		return w.pod, nil
	}
	before := withResources(w.pod, w.granted)
	if w.state.Ending() {
		return before, nil
	}
	if w.resizing = w.node.reclaim(w, w.nodeObject); w.resizing.stage != corev1.PodResizeStatusInProgress {
		return before, nil
	}
	if err := w.applyResize(ctx, before); err != nil {
		w.announce(lifecycle.Member{}, warning("ResizeError", "%v", err))
		w.resizing.message = err.Error()
		return before, err
	}
	w.granted, w.resizing, w.stale = asked, resizeStatus{}, true
	return w.pod, nil
}

// reclaim changes a pod's claim to what its spec now asks for, or says why not.
func (n *node) reclaim(w *worker, node *corev1.Node) resizeStatus {
	n.mu.Lock()
	defer n.mu.Unlock()
	wanted := claimOf(w.pod)
	if lack := shortage(wanted, node, nil, w.uid); lack != nil {
		message := strings.NewReplacer("enough resource", "enough capacity", " used: 0,", "").Replace(lack.Message)
		return resizeStatus{corev1.PodResizeStatusInfeasible, message}
	}
	if !n.resizable(w.pod) {
		return resizeStatus{corev1.PodResizeStatusInfeasible, "The pod has exclusive CPUs or memory, which cannot be resized: replace it"}
	}
	if lack := shortage(wanted, node, n.claims, w.uid); lack != nil {
		n.deferred[w] = struct{}{}
		return resizeStatus{corev1.PodResizeStatusDeferred, lack.Message}
	}
	n.claims[w.uid] = wanted
	n.wakeDeferred()
	return resizeStatus{stage: corev1.PodResizeStatusInProgress}
}

// wakeDeferred needs the lock.
func (n *node) wakeDeferred() {
	for w := range n.deferred {
		n.agent.pods.Add(w)
	}
	clear(n.deferred)
}

// applyResize keeps the pod's cgroup wide enough for its containers at every moment, as the kernel demands.
func (w *worker) applyResize(ctx context.Context, before *corev1.Pod) error {
	sandbox := w.state.Sandbox()
	if !sandbox.Ready {
		return nil
	}
	if err := w.checkMemoryUse(ctx, before); err != nil {
		return err
	}
	from, to := w.adjust("", PodLimits(before)), w.adjust("", PodLimits(w.pod))
	wider := func(a, b int64) int64 {
		if a == 0 || b == 0 {
			return 0
		}
		return max(a, b)
	}
	meanwhile := to
	meanwhile.CPULimitMillis, meanwhile.MemoryLimitBytes = wider(from.CPULimitMillis, to.CPULimitMillis), wider(from.MemoryLimitBytes, to.MemoryLimitBytes)
	if err := w.node.runtime.UpdateSandbox(ctx, sandbox.ID, meanwhile); err != nil {
		return err
	}
	var failures []error
	for _, m := range lifecycle.Members(w.pod) {
		id, running := w.state.Running(m.Name)
		granted, known := w.granted[m.Name]
		if !running || !known {
			continue
		}
		if needsRestart(m, granted) {
			w.state.Replace(m.Name, fmt.Sprintf("Container %s resize requires restart", m.Name))
			to = meanwhile // the old container is still there
		} else {
			failures = append(failures, w.node.observed.UpdateContainer(ctx, id, w.adjust(m.Name, containerLimits(w.pod, m))))
		}
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return w.node.runtime.UpdateSandbox(ctx, sandbox.ID, to)
}

// checkMemoryUse holds back a limit that is to fall below what the pod uses, since cgroup v2 would kill to meet it.
func (w *worker) checkMemoryUse(ctx context.Context, before *corev1.Pod) error {
	from, to := PodLimits(before).MemoryLimitBytes, PodLimits(w.pod).MemoryLimitBytes
	if to == 0 || from != 0 && to >= from || w.node.instant {
		return nil
	}
	stats, err := w.node.runtime.SandboxStats(ctx, w.state.Sandbox().ID, false)
	if err == nil && stats.WorkingSetBytes >= uint64(to) {
		return fmt.Errorf("cannot lower the pod's memory limit to %d bytes, as more than that is in use", to)
	}
	return err
}

func needsRestart(m lifecycle.Member, granted corev1.ResourceRequirements) bool {
	return slices.ContainsFunc(m.ResizePolicy, func(policy corev1.ContainerResizePolicy) bool {
		name := policy.ResourceName
		same := m.Resources.Requests[name].Equal(granted.Requests[name]) && m.Resources.Limits[name].Equal(granted.Limits[name])
		return !same && policy.RestartPolicy == corev1.RestartContainer
	})
}
