package core

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

var podColumns = []kinds.Column[*corev1.Pod]{
	kinds.NameColumn[*corev1.Pod](),
	{Name: "Ready", Description: "How many of the pod's containers are ready.", Cell: func(p *corev1.Pod, _ time.Time) any {
		summary := summarizePod(p)
		return fmt.Sprintf("%d/%d", summary.ready, summary.total)
	}},
	{Name: "Status", Description: "The state of the pod and its containers, in a word.", Cell: func(p *corev1.Pod, _ time.Time) any {
		return summarizePod(p).status
	}},
	{Name: "Restarts", Description: "How often containers have restarted, and when the last one did.", Cell: func(p *corev1.Pod, now time.Time) any {
		return summarizePod(p).restarts.text(now)
	}},
	kinds.AgeColumn[*corev1.Pod](),
	{Name: "IP", Priority: 1, Description: corev1.PodStatus{}.SwaggerDoc()["podIP"], Cell: func(p *corev1.Pod, _ time.Time) any {
		return kinds.OrNone(p.Status.PodIP)
	}},
	{Name: "Node", Priority: 1, Description: corev1.PodSpec{}.SwaggerDoc()["nodeName"], Cell: func(p *corev1.Pod, _ time.Time) any {
		return kinds.OrNone(p.Spec.NodeName)
	}},
	{Name: "Nominated Node", Priority: 1, Description: corev1.PodStatus{}.SwaggerDoc()["nominatedNodeName"], Cell: func(p *corev1.Pod, _ time.Time) any {
		return kinds.OrNone(p.Status.NominatedNodeName)
	}},
	{Name: "Readiness Gates", Priority: 1, Description: corev1.PodSpec{}.SwaggerDoc()["readinessGates"], Cell: readinessGatesCell},
}

func podRowConditions(p *corev1.Pod) []metav1.TableRowCondition {
	if !podlife.Finished(p) {
		return nil
	}
	message := "The pod has completed successfully."
	if p.Status.Phase == corev1.PodFailed {
		message = "The pod failed."
	}
	return []metav1.TableRowCondition{{Type: metav1.RowCompleted, Status: metav1.ConditionTrue, Reason: string(p.Status.Phase), Message: message}}
}

func readinessGatesCell(p *corev1.Pod, _ time.Time) any {
	if len(p.Spec.ReadinessGates) == 0 {
		return "<none>"
	}
	open := 0
	for _, gate := range p.Spec.ReadinessGates {
		if podConditionHolds(p, gate.ConditionType) {
			open++
		}
	}
	return fmt.Sprintf("%d/%d", open, len(p.Spec.ReadinessGates))
}

func podConditionHolds(p *corev1.Pod, condition corev1.PodConditionType) bool {
	i := slices.IndexFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition })
	return i >= 0 && p.Status.Conditions[i].Status == corev1.ConditionTrue
}

// restartTally sums the restarts of some containers.
type restartTally struct {
	count int
	last  time.Time
}

func (t *restartTally) add(c *corev1.ContainerStatus) {
	t.count += int(c.RestartCount)
	if ended := c.LastTerminationState.Terminated; ended != nil && ended.FinishedAt.After(t.last) {
		t.last = ended.FinishedAt.Time
	}
}

func (t restartTally) text(now time.Time) string {
	if t.count == 0 || t.last.IsZero() {
		return strconv.Itoa(t.count)
	}
	return fmt.Sprintf("%d (%s ago)", t.count, kinds.Since(t.last, now))
}

// podSummary is what a table says about a pod's containers.
type podSummary struct {
	status       string
	ready, total int
	restarts     restartTally
}

func summarizePod(p *corev1.Pod) podSummary {
	s := podSummary{status: cmp.Or(p.Status.Reason, string(p.Status.Phase)), total: len(p.Spec.Containers)}
	for _, condition := range p.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonSchedulingGated {
			s.status = corev1.PodReasonSchedulingGated
		}
	}
	sidecarRestarts, finished := s.addInitContainers(p)
	if finished || podConditionHolds(p, corev1.PodInitialized) {
		s.restarts = sidecarRestarts
		s.addContainers(p)
	}
	switch {
	case p.DeletionTimestamp == nil:
	case p.Status.Reason == "NodeLost":
		s.status = "Unknown"
	case !podlife.Finished(p):
		s.status = "Terminating"
	}
	return s
}

// addInitContainers counts init containers up to the first that holds the pod back.
func (s *podSummary) addInitContainers(p *corev1.Pod) (sidecarRestarts restartTally, finished bool) {
	var sidecars []string
	for i := range p.Spec.InitContainers {
		if c := &p.Spec.InitContainers[i]; podlife.IsSidecar(c) {
			sidecars = append(sidecars, c.Name)
		}
	}
	s.total += len(sidecars)
	for i := range p.Status.InitContainerStatuses {
		c := &p.Status.InitContainerStatuses[i]
		sidecar := slices.Contains(sidecars, c.Name)
		s.restarts.add(c)
		if sidecar {
			sidecarRestarts.add(c)
		}
		switch ended, waiting := c.State.Terminated, c.State.Waiting; {
		case ended != nil && ended.ExitCode == 0:
			continue
		case sidecar && ptr.Deref(c.Started, false):
			if c.Ready {
				s.ready++
			}
			continue
		case ended != nil:
			s.status = "Init:" + exitReason(ended)
		case waiting != nil && waiting.Reason != "" && waiting.Reason != "PodInitializing":
			s.status = "Init:" + waiting.Reason
		default:
			s.status = fmt.Sprintf("Init:%d/%d", i, len(p.Spec.InitContainers))
		}
		return sidecarRestarts, false
	}
	return sidecarRestarts, true
}

// addContainers counts the regular containers. The first one with something to report names the status.
func (s *podSummary) addContainers(p *corev1.Pod) {
	running := false
	for i := range slices.Backward(p.Status.ContainerStatuses) {
		c := &p.Status.ContainerStatuses[i]
		s.restarts.add(c)
		switch {
		case c.State.Waiting != nil && c.State.Waiting.Reason != "":
			s.status = c.State.Waiting.Reason
		case c.State.Terminated != nil:
			s.status = exitReason(c.State.Terminated)
		case c.Ready && c.State.Running != nil:
			running = true
			s.ready++
		}
	}
	if s.status == "Completed" && running {
		s.status = "NotReady"
		if podConditionHolds(p, corev1.PodReady) {
			s.status = "Running"
		}
	}
}

func exitReason(ended *corev1.ContainerStateTerminated) string {
	switch {
	case ended.Reason != "":
		return ended.Reason
	case ended.Signal != 0:
		return fmt.Sprintf("Signal:%d", ended.Signal)
	}
	return fmt.Sprintf("ExitCode:%d", ended.ExitCode)
}
