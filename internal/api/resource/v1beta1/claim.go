package v1beta1

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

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
	// Embedded, its Marshal would stand in for that of the whole spec.
	ObjectMeta metav1.ObjectMeta `json:"metadata,omitempty" wire:"1"`
	Spec       ResourceClaimSpec `json:"spec" wire:"2"`
}

// ResourceClaimSpec never changes once its claim exists.
type ResourceClaimSpec struct {
	Devices DeviceClaim `json:"devices" wire:"1"`
}

// DeviceClaim is a set of requests that are met together or not at all.
type DeviceClaim struct {
	Requests    []DeviceRequest            `json:"requests" wire:"1"`
	Constraints []DeviceConstraint         `json:"constraints,omitempty" wire:"2"`
	Config      []DeviceClaimConfiguration `json:"config,omitempty" wire:"3"`
}

// DeviceRequest asks for devices of one class.
type DeviceRequest struct {
	Name            string               `json:"name" wire:"1"`
	DeviceClassName string               `json:"deviceClassName" wire:"2"`
	Selectors       []DeviceSelector     `json:"selectors,omitempty" wire:"3"`
	AllocationMode  DeviceAllocationMode `json:"allocationMode,omitempty" wire:"4"`
	Count           int64                `json:"count,omitempty" wire:"5"`
	AdminAccess     *bool                `json:"adminAccess,omitempty" wire:"6"`
	// FirstAvailable takes the place of all the fields above but Name.
	FirstAvailable        []DeviceSubRequest `json:"firstAvailable,omitempty" wire:"7"`
	UnstoredRequestFields `json:",inline"`
}

// DeviceSubRequest is one of the ways to meet a request.
type DeviceSubRequest struct {
	Name                  string               `json:"name" wire:"1"`
	DeviceClassName       string               `json:"deviceClassName" wire:"2"`
	Selectors             []DeviceSelector     `json:"selectors,omitempty" wire:"3"`
	AllocationMode        DeviceAllocationMode `json:"allocationMode,omitempty" wire:"4"`
	Count                 int64                `json:"count,omitempty" wire:"5"`
	UnstoredRequestFields `json:",inline"`
}

// Ways lists the ways to meet a request, best first, each under the name that a result would have.
func (r DeviceRequest) Ways() []DeviceSubRequest {
	if len(r.FirstAvailable) == 0 {
		return []DeviceSubRequest{{Name: r.Name, DeviceClassName: r.DeviceClassName, Selectors: r.Selectors, AllocationMode: r.AllocationMode, Count: r.Count}}
	}
	ways := slices.Clone(r.FirstAvailable)
	for i := range ways {
		ways[i].Name = r.Name + "/" + ways[i].Name
	}
	return ways
}

// IsExact reports whether any field is set that later versions have under "exactly".
func (r DeviceRequest) IsExact() bool {
	return r.DeviceClassName != "" || r.Selectors != nil || r.AllocationMode != "" || r.Count != 0 || r.AdminAccess != nil
}

// DeviceAllocationMode says how many devices a request takes.
type DeviceAllocationMode string

// A request takes Count devices, or all that match.
const (
	DeviceAllocationModeExactCount DeviceAllocationMode = "ExactCount"
	DeviceAllocationModeAll        DeviceAllocationMode = "All"
)

// DeviceConstraint makes the devices of some requests agree on an attribute. No Requests means all.
type DeviceConstraint struct {
	Requests          []string            `json:"requests,omitempty" wire:"1"`
	MatchAttribute    *FullyQualifiedName `json:"matchAttribute,omitempty" wire:"2"`
	DistinctAttribute *FullyQualifiedName `json:"distinctAttribute,omitempty"`
}

// DeviceClaimConfiguration configures the devices of some requests. No Requests means all.
type DeviceClaimConfiguration struct {
	Requests            []string `json:"requests,omitempty" wire:"1"`
	DeviceConfiguration `json:",inline" wire:"2"`
}

// ResourceClaimStatus says what a claim got, and who may use it.
type ResourceClaimStatus struct {
	Allocation  *AllocationResult                `json:"allocation,omitempty" wire:"1"`
	ReservedFor []ResourceClaimConsumerReference `json:"reservedFor,omitempty" wire:"2" patchStrategy:"merge" patchMergeKey:"uid"`
	Devices     []AllocatedDeviceStatus          `json:"devices,omitempty" wire:"4"`
}

// ResourceClaimConsumerReference names a user of a claim, in the claim's namespace.
type ResourceClaimConsumerReference struct {
	APIGroup string    `json:"apiGroup,omitempty" wire:"1"`
	Resource string    `json:"resource" wire:"3"`
	Name     string    `json:"name" wire:"4"`
	UID      types.UID `json:"uid" wire:"5"`
}

// AllocationResult holds a claim's devices and the nodes that can reach them. No NodeSelector means every node.
type AllocationResult struct {
	Devices             DeviceAllocationResult `json:"devices,omitempty" wire:"1"`
	NodeSelector        *corev1.NodeSelector   `json:"nodeSelector,omitempty" wire:"3"`
	AllocationTimestamp *metav1.Time           `json:"allocationTimestamp,omitempty"`
}

// DeviceAllocationResult lists the devices and all configuration that applies to them.
type DeviceAllocationResult struct {
	Results []DeviceRequestAllocationResult `json:"results,omitempty" wire:"1"`
	Config  []DeviceAllocationConfiguration `json:"config,omitempty" wire:"2"`
}

// DeviceRequestAllocationResult is one device given to one request.
type DeviceRequestAllocationResult struct {
	Request              string `json:"request" wire:"1"`
	Driver               string `json:"driver" wire:"2"`
	Pool                 string `json:"pool" wire:"3"`
	Device               string `json:"device" wire:"4"`
	AdminAccess          *bool  `json:"adminAccess" wire:"5"`
	UnstoredResultFields `json:",inline"`
}

// DeviceAllocationConfiguration is configuration as it was when the claim was allocated.
type DeviceAllocationConfiguration struct {
	Source              AllocationConfigSource `json:"source" wire:"1"`
	Requests            []string               `json:"requests,omitempty" wire:"2"`
	DeviceConfiguration `json:",inline" wire:"3"`
}

// AllocationConfigSource says where configuration was copied from.
type AllocationConfigSource string

// Configuration comes from a class or from the claim.
const (
	AllocationConfigSourceClass AllocationConfigSource = "FromClass"
	AllocationConfigSourceClaim AllocationConfigSource = "FromClaim"
)

// AllocatedDeviceStatus is a driver's report on one allocated device.
type AllocatedDeviceStatus struct {
	Driver      string               `json:"driver" wire:"1"`
	Pool        string               `json:"pool" wire:"2"`
	Device      string               `json:"device" wire:"3"`
	Conditions  []metav1.Condition   `json:"conditions" wire:"4"`
	Data        runtime.RawExtension `json:"data,omitempty" wire:"5"`
	NetworkData *NetworkDeviceData   `json:"networkData,omitempty" wire:"6"`
	ShareID     *string              `json:"shareID,omitempty"`
}

// NetworkDeviceData describes a device that is a network interface.
type NetworkDeviceData struct {
	InterfaceName   string   `json:"interfaceName,omitempty" wire:"1"`
	IPs             []string `json:"ips,omitempty" wire:"2"`
	HardwareAddress string   `json:"hardwareAddress,omitempty" wire:"3"`
}
