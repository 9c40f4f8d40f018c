// Package v1beta1 holds the types of resource.k8s.io/v1beta1, in which every release stores its objects. k8s.io/api's
// are due to be removed. A field without a wire tag belongs to an alpha feature: it is known, and never stored.
package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SchemeGroupVersion names this version of the group.
var SchemeGroupVersion = schema.GroupVersion{Group: "resource.k8s.io", Version: "v1beta1"}

// ResourceSlice is a driver's list of some of the devices in a pool.
type ResourceSlice struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty" wire:"1"`
	Spec              ResourceSliceSpec `json:"spec" wire:"2"`
}

// ResourceSliceSpec says where its devices can be used by exactly one of NodeName, NodeSelector and AllNodes.
type ResourceSliceSpec struct {
	Driver              string               `json:"driver" wire:"1"`
	Pool                ResourcePool         `json:"pool" wire:"2"`
	NodeName            string               `json:"nodeName,omitempty" wire:"3"`
	NodeSelector        *corev1.NodeSelector `json:"nodeSelector,omitempty" wire:"4"`
	AllNodes            bool                 `json:"allNodes,omitempty" wire:"5"`
	Devices             []Device             `json:"devices" wire:"6"`
	UnstoredSliceFields `json:",inline"`
}

// ResourcePool is complete when ResourceSliceCount slices of its highest generation exist.
type ResourcePool struct {
	Name               string `json:"name" wire:"1"`
	Generation         int64  `json:"generation" wire:"2"`
	ResourceSliceCount int64  `json:"resourceSliceCount" wire:"3"`
}

// Device is one device, named within its pool.
type Device struct {
	Name  string       `json:"name" wire:"1"`
	Basic *BasicDevice `json:"basic,omitempty" wire:"2"`
}

// BasicDevice is what selectors can ask of a device.
type BasicDevice struct {
	Attributes           map[QualifiedName]DeviceAttribute `json:"attributes,omitempty" wire:"1"`
	Capacity             map[QualifiedName]DeviceCapacity  `json:"capacity,omitempty" wire:"2"`
	UnstoredDeviceFields `json:",inline"`
}

// QualifiedName is "domain/id", or a bare id in the driver's domain.
type QualifiedName string

// FullyQualifiedName is a QualifiedName that has its domain.
type FullyQualifiedName string

// DeviceAttribute holds exactly one value.
type DeviceAttribute struct {
	IntValue     *int64  `json:"int,omitempty" wire:"2"`
	BoolValue    *bool   `json:"bool,omitempty" wire:"3"`
	StringValue  *string `json:"string,omitempty" wire:"4"`
	VersionValue *string `json:"version,omitempty" wire:"5"`
}

// DeviceCapacity is how much of something a device has.
type DeviceCapacity struct {
	Value         resource.Quantity                 `json:"value" wire:"1"`
	RequestPolicy *resourcev1.CapacityRequestPolicy `json:"requestPolicy,omitempty"`
}
