package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// DeviceClass gives selectors and configuration to every request that names it.
type DeviceClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty" wire:"1"`
	Spec              DeviceClassSpec `json:"spec" wire:"2"`
}

// DeviceClassSpec is the content of a class.
type DeviceClassSpec struct {
	Selectors            []DeviceSelector           `json:"selectors,omitempty" wire:"1"`
	Config               []DeviceClassConfiguration `json:"config,omitempty" wire:"2"`
	ExtendedResourceName *string                    `json:"extendedResourceName,omitempty"`
}

// DeviceSelector narrows the devices that may be picked.
type DeviceSelector struct {
	CEL *CELDeviceSelector `json:"cel,omitempty" wire:"1"`
}

// CELDeviceSelector is a boolean expression over the variable "device".
type CELDeviceSelector struct {
	Expression string `json:"expression" wire:"1"`
}

// DeviceClassConfiguration is configuration that comes from a class.
type DeviceClassConfiguration struct {
	DeviceConfiguration `json:",inline" wire:"1"`
}

// DeviceConfiguration is passed to a driver with the devices.
type DeviceConfiguration struct {
	Opaque *OpaqueDeviceConfiguration `json:"opaque,omitempty" wire:"1"`
}

// OpaqueDeviceConfiguration is a JSON object that only the named driver understands.
type OpaqueDeviceConfiguration struct {
	Driver     string               `json:"driver" wire:"1"`
	Parameters runtime.RawExtension `json:"parameters" wire:"2"`
}
