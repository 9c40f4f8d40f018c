// Package classic holds the types of resource.k8s.io/v1alpha3 that were different in Kubernetes 1.31, which also let a
// driver's own controller allocate. A field without a wire tag belongs to that feature: it is known, and never stored.
package classic

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
)

// DeviceClass gives selectors and configuration to every request that names it.
type DeviceClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty" wire:"1"`
	Spec              DeviceClassSpec `json:"spec" wire:"2"`
}

// DeviceClassSpec is the content of a class.
type DeviceClassSpec struct {
	Selectors     []v1beta1.DeviceSelector           `json:"selectors,omitempty" wire:"1"`
	Config        []v1beta1.DeviceClassConfiguration `json:"config,omitempty" wire:"2"`
	SuitableNodes *corev1.NodeSelector               `json:"suitableNodes,omitempty"`
}

// ResourceClaim asks for devices, and records which it got.
type ResourceClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty" wire:"1"`
	Spec              ResourceClaimSpec   `json:"spec" wire:"2"`
	Status            ResourceClaimStatus `json:"status,omitempty" wire:"3"`
}

// ResourceClaimTemplate gives each pod that names it a claim of its own.
type ResourceClaimTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty" wire:"1"`
	Spec              ResourceClaimTemplateSpec `json:"spec" wire:"2"`
}

// ResourceClaimTemplateSpec holds the labels, annotations and spec of the claims to be made.
type ResourceClaimTemplateSpec struct {
	ObjectMeta metav1.ObjectMeta `json:"metadata,omitempty" wire:"1"`
	Spec       ResourceClaimSpec `json:"spec" wire:"2"`
}

// ResourceClaimSpec never changes once its claim exists.
type ResourceClaimSpec struct {
	Devices    v1beta1.DeviceClaim `json:"devices" wire:"1"`
	Controller string              `json:"controller,omitempty"`
}

// ResourceClaimStatus says what a claim got, and who may use it.
type ResourceClaimStatus struct {
	Allocation            *AllocationResult                        `json:"allocation,omitempty" wire:"1"`
	ReservedFor           []v1beta1.ResourceClaimConsumerReference `json:"reservedFor,omitempty" wire:"2" patchStrategy:"merge" patchMergeKey:"uid"`
	DeallocationRequested bool                                     `json:"deallocationRequested,omitempty"`
}

// AllocationResult holds a claim's devices and the nodes that can reach them.
type AllocationResult struct {
	Devices      DeviceAllocationResult `json:"devices,omitempty" wire:"1"`
	NodeSelector *corev1.NodeSelector   `json:"nodeSelector,omitempty" wire:"3"`
	Controller   string                 `json:"controller,omitempty"`
}

// DeviceAllocationResult lists the devices and all configuration that applies to them.
type DeviceAllocationResult struct {
	Results []DeviceRequestAllocationResult         `json:"results,omitempty" wire:"1"`
	Config  []v1beta1.DeviceAllocationConfiguration `json:"config,omitempty" wire:"2"`
}

// DeviceRequestAllocationResult is one device given to one request.
type DeviceRequestAllocationResult struct {
	Request string `json:"request" wire:"1"`
	Driver  string `json:"driver" wire:"2"`
	Pool    string `json:"pool" wire:"3"`
	Device  string `json:"device" wire:"4"`
}

// PodSchedulingContext is where the scheduler and a driver's controller agree on a pod's node.
type PodSchedulingContext struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty" wire:"1"`
	Spec              PodSchedulingContextSpec   `json:"spec" wire:"2"`
	Status            PodSchedulingContextStatus `json:"status,omitempty" wire:"3"`
}

// PodSchedulingContextSpec is the scheduler's part.
type PodSchedulingContextSpec struct {
	SelectedNode   string   `json:"selectedNode,omitempty" wire:"1"`
	PotentialNodes []string `json:"potentialNodes,omitempty" wire:"2"`
}

// PodSchedulingContextStatus is the drivers' part.
type PodSchedulingContextStatus struct {
	ResourceClaims []ResourceClaimSchedulingStatus `json:"resourceClaims,omitempty" wire:"1"`
}

// ResourceClaimSchedulingStatus lists the nodes on which one of the pod's claims cannot be met.
type ResourceClaimSchedulingStatus struct {
	Name            string   `json:"name" wire:"1"`
	UnsuitableNodes []string `json:"unsuitableNodes,omitempty" wire:"2"`
}
