package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/podlife"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// Node is what a pod's status says about its node.
type Node struct {
	IP      string
	Runtime string // the scheme of container IDs
	// ShowResources reports each container's resources, as in-place resize requires.
	ShowResources bool
	// ShowAllocated also reports their requests as allocatedResources.
	ShowAllocated bool
	// ShowGeneration reports the generation that the status is about. A pod that has one keeps it up to date anyway.
	ShowGeneration bool
}

// Status returns the pod's status with the node's part brought up to date. It shares memory with the pod.
func (s *State) Status(pod *corev1.Pod, node Node, now time.Time) corev1.PodStatus {
	r := reporter{State: s, pod: pod, members: Members(pod), node: node, now: now}
	status := pod.Status
	status.Phase = r.phase()
	status.StartTime = ptr.To(stamp(s.acceptedAt))
	status.NominatedNodeName, status.ObservedGeneration = "", r.generation()
	if !podlife.Finished(pod) {
		status.Reason, status.Message = "", ""
	}
	if s.ending.overdue && s.Stopped() {
		status.Reason, status.Message = reasonDeadline, messageDeadline
	}

	status.HostIP, status.HostIPs = node.IP, []corev1.HostIP{{IP: node.IP}}
	status.PodIP, status.PodIPs = "", nil
	for _, ip := range s.PodIPs(pod, node.IP) {
		status.PodIPs = append(status.PodIPs, corev1.PodIP{IP: ip})
		status.PodIP = status.PodIPs[0].IP
	}

	status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses = nil, nil, nil
	for _, m := range r.members {
		list := &status.InitContainerStatuses
		switch m.Role {
		case Main:
			list = &status.ContainerStatuses
		case Ephemeral:
			list = &status.EphemeralContainerStatuses
		}
		*list = append(*list, r.containerStatus(m))
	}
	byName := func(a, b corev1.ContainerStatus) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(status.ContainerStatuses, byName)
	slices.SortFunc(status.EphemeralContainerStatuses, byName)
	status.Conditions = r.conditions(status.Phase)
	r.showEviction(&status)
	return status
}

// PodIPs returns the pod's addresses, or the last that it had.
func (s *State) PodIPs(pod *corev1.Pod, nodeIP string) []string {
	if pod.Spec.HostNetwork {
		return []string{nodeIP}
	}
	return s.podIPs
}

// reporter holds the arguments of one call of Status.
type reporter struct {
	*State
	pod     *corev1.Pod
	members []Member
	node    Node
	now     time.Time
}

// stamp drops what the API would drop, so that a status compares equal to its stored form.
func stamp(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

func (r reporter) generation() int64 {
	if r.node.ShowGeneration || r.pod.Status.ObservedGeneration != 0 {
		return r.pod.Generation
	}
	return 0
}

func (r reporter) over() bool { return r.ending.final && r.Stopped() }

func (r reporter) phase() corev1.PodPhase {
	begun, succeeded := true, !r.ending.overdue
	for _, m := range r.members {
		if c := r.container(m.Name); m.Role == Main {
			begun = begun && c.current != nil && (c.previous != nil || !c.inPostStart())
			succeeded = succeeded && c.exited() && c.current.ExitCode == 0
		}
	}
	switch {
	case podlife.Finished(r.pod):
		return r.pod.Status.Phase
	case r.over() && succeeded:
		return corev1.PodSucceeded
	case r.over():
		return corev1.PodFailed
	case begun:
		return corev1.PodRunning
	}
	return corev1.PodPending
}

func (c *container) inPostStart() bool { return c.running() && c.postStart == hookRunning }

func (r reporter) containerStatus(m Member) corev1.ContainerStatus {
	c := r.container(m.Name)
	status := corev1.ContainerStatus{Name: m.Name, Image: m.Image, Ready: c.ready(m)}
	if m.Role != Ephemeral {
		status.Started = ptr.To(c.started(m))
		status.VolumeMounts = mountStatuses(m)
	}
	if c.current != nil {
		status.ContainerID, status.RestartCount = r.containerID(c.current), int32(c.current.Attempt)
		status.Image, status.ImageID = cmp.Or(c.current.FullImage, c.current.Image), c.current.ImageRef
	}
	if r.node.ShowResources && (m.Role == Main && c.current != nil || m.Role == Sidecar && c.running()) {
		status.Resources = &corev1.ResourceRequirements{Requests: m.Resources.Requests, Limits: m.Resources.Limits}
	}
	if r.node.ShowAllocated && m.Role != Ephemeral {
		status.AllocatedResources = m.Resources.Requests
	}
	status.State, status.LastTerminationState = r.stateOf(c.current), r.stateOf(c.previous)
	if waiting := r.waiting(m, c); waiting != nil {
		if c.exited() {
			status.LastTerminationState = status.State
		}
		status.State = corev1.ContainerState{Waiting: waiting}
	}
	if c.current == nil && m.Role == Main && r.over() && len(r.uninitialized()) == 0 {
		status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: codeLost, Reason: reasonLost, Message: "The container could not be located when the pod was terminated",
		}}
	}
	return status
}

// waiting returns nil for a container that shows as running or terminated.
func (r reporter) waiting(m Member, c *container) *corev1.ContainerStateWaiting {
	switch {
	case c.running() && c.hookError != "":
		return &corev1.ContainerStateWaiting{Reason: "PostStartHookError", Message: c.hookError}
	case c.hindrance.reason != "" && !r.ending.begun:
		return &corev1.ContainerStateWaiting{Reason: c.hindrance.reason, Message: c.hindrance.message}
	case c.current == nil && len(r.pod.Spec.InitContainers) > 0:
		return &corev1.ContainerStateWaiting{Reason: "PodInitializing"}
	case c.current == nil, c.inPostStart():
		return &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	case c.exited() && c.backOffNoted && !r.ending.begun && r.showsBackOff(m, c):
		message := fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", c.backOff(m, r.maxBackOff), m.Name, Describe(r.pod))
		return &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: message}
	}
	return nil
}

// showsBackOff follows the kubelet, under which a sidecar waits as terminated if the pod's policy would not restart it.
func (r reporter) showsBackOff(m Member, c *container) bool {
	policy := r.pod.Spec.RestartPolicy
	return m.Role != Sidecar || policy != corev1.RestartPolicyNever && (policy != corev1.RestartPolicyOnFailure || c.current.ExitCode != 0)
}

func (r reporter) containerID(c *runtime.Container) string { return r.node.Runtime + "://" + c.ID }

func (r reporter) stateOf(c *runtime.Container) corev1.ContainerState {
	switch {
	case c == nil:
		return corev1.ContainerState{}
	case c.Running:
		return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: stamp(c.StartedAt)}}
	}
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ContainerID: r.containerID(c), ExitCode: int32(c.ExitCode), Reason: c.Reason, Message: c.Message,
		StartedAt: stamp(c.StartedAt), FinishedAt: stamp(c.FinishedAt),
	}}
}

func mountStatuses(m Member) []corev1.VolumeMountStatus {
	var statuses []corev1.VolumeMountStatus
	for _, mount := range m.VolumeMounts {
		status := corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath, ReadOnly: mount.ReadOnly}
		if mount.ReadOnly {
			status.RecursiveReadOnly = ptr.To(corev1.RecursiveReadOnlyDisabled)
			if RecursiveReadOnly(mount) {
				status.RecursiveReadOnly = ptr.To(corev1.RecursiveReadOnlyEnabled)
			}
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// RecursiveReadOnly reports whether a mount asks that the mounts below it be read-only too.
func RecursiveReadOnly(mount corev1.VolumeMount) bool {
	return ptr.Deref(mount.RecursiveReadOnly, corev1.RecursiveReadOnlyDisabled) != corev1.RecursiveReadOnlyDisabled
}
