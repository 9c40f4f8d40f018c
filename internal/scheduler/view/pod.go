package view

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// maxAmount keeps sums and scores from overflowing, whatever a manifest asks for.
const maxAmount = 1 << 52

var nominalRequests = corev1.ResourceList{
	corev1.ResourceCPU:    *resource.NewMilliQuantity(100, resource.DecimalSI),
	corev1.ResourceMemory: *resource.NewQuantity(200<<20, resource.BinarySI),
}

// NewPod works out a pod's needs.
func NewPod(pod *corev1.Pod) *scheduling.Pod {
	measured := pod
	if pod.Status.Resize == corev1.PodResizeStatusInfeasible { // the library knows only the later way to say this
		measured = new(*pod)
		measured.Status.Conditions = append(slices.Clip(pod.Status.Conditions),
			corev1.PodCondition{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: corev1.PodReasonInfeasible})
	}
	options := resourcehelper.PodResourcesOptions{UseStatusResources: len(pod.Status.ContainerStatuses) > 0}
	requests := toResources(resourcehelper.PodRequests(measured, options))
	options.NonMissingContainerRequests = nominalRequests
	load := toResources(resourcehelper.PodRequests(measured, options))
	requests.Pods, load.Pods = 1, 1
	return &scheduling.Pod{Pod: pod, Requests: requests, Load: load}
}

// Measurer spares NewPod's work for a pod that needs the same as the one before it, as those of one template do.
type Measurer struct{ last *scheduling.Pod }

// Pod is NewPod.
func (m *Measurer) Pod(pod *corev1.Pod) *scheduling.Pod {
	if m.last == nil || !sameNeeds(m.last.Pod, pod) {
		m.last = NewPod(pod)
		return m.last
	}
	return &scheduling.Pod{Pod: pod, Requests: m.last.Requests, Load: m.last.Load}
}

// sameNeeds is true only of pods with nothing but ordinary containers, and no resize or pod-level resources.
func sameNeeds(a, b *corev1.Pod) bool {
	plain := func(pod *corev1.Pod) bool {
		return len(pod.Spec.InitContainers) == 0 && pod.Spec.Overhead == nil && pod.Spec.Resources == nil && pod.Status.Resize == "" &&
			!slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodResizePending })
	}
	if !plain(a) || !plain(b) || len(a.Spec.Containers) != len(b.Spec.Containers) || len(a.Status.ContainerStatuses) != len(b.Status.ContainerStatuses) {
		return false
	}
	for i := range a.Spec.Containers {
		if x, y := &a.Spec.Containers[i], &b.Spec.Containers[i]; x.Name != y.Name || !maps.Equal(x.Resources.Requests, y.Resources.Requests) {
			return false
		}
	}
	for i := range a.Status.ContainerStatuses {
		x, y := &a.Status.ContainerStatuses[i], &b.Status.ContainerStatuses[i]
		if x.Name != y.Name || !maps.Equal(x.AllocatedResources, y.AllocatedResources) ||
			x.Resources != y.Resources && (x.Resources == nil || y.Resources == nil || !maps.Equal(x.Resources.Requests, y.Resources.Requests)) {
			return false
		}
	}
	return true
}

// On returns a copy of a pod that is placed on a node.
func On(pod *scheduling.Pod, node string) *scheduling.Pod {
	placed := &scheduling.Pod{Pod: new(*pod.Pod), Requests: pod.Requests, Load: pod.Load}
	placed.Spec.NodeName = node
	return placed
}

func toResources(list corev1.ResourceList) (r scheduling.Resources) {
	for name, quantity := range list {
		switch name {
		case corev1.ResourceCPU:
			r.MilliCPU = amount(quantity, resource.Milli, 1000)
		case corev1.ResourceMemory:
			r.Memory = amount(quantity, 0, 1)
		case corev1.ResourceEphemeralStorage:
			r.EphemeralStorage = amount(quantity, 0, 1)
		case corev1.ResourcePods:
			r.Pods = amount(quantity, 0, 1)
		default:
			if r.Other == nil {
				r.Other = map[corev1.ResourceName]int64{}
			}
			r.Other[name] = amount(quantity, 0, 1)
		}
	}
	return r
}

func amount(quantity resource.Quantity, scale resource.Scale, perUnit float64) int64 {
	if quantity.AsApproximateFloat64()*perUnit > maxAmount {
		return maxAmount
	}
	return quantity.ScaledValue(scale)
}

func addResources(sum *scheduling.Resources, r scheduling.Resources, sign int64) {
	sum.MilliCPU += sign * r.MilliCPU
	sum.Memory += sign * r.Memory
	sum.EphemeralStorage += sign * r.EphemeralStorage
	sum.Pods += sign * r.Pods
	for name, value := range r.Other {
		if sum.Other == nil {
			sum.Other = map[corev1.ResourceName]int64{}
		}
		adjust(sum.Other, name, sign*value)
	}
}

// Claim names a PersistentVolumeClaim in the pod's namespace.
type Claim struct {
	Name      string
	Ephemeral bool // made for this pod from a template
}

// ClaimsOf lists the claims that a pod uses, each once.
func ClaimsOf(pod *corev1.Pod) (claims []Claim) {
	for i := range pod.Spec.Volumes {
		var claim Claim
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			claim = Claim{Name: volume.PersistentVolumeClaim.ClaimName}
		case volume.Ephemeral != nil:
			claim = Claim{Name: ephemeral.VolumeClaimName(pod, volume), Ephemeral: true}
		default:
			continue
		}
		if !slices.Contains(claims, claim) {
			claims = append(claims, claim)
		}
	}
	return claims
}
