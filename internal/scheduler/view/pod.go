package view

import (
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
