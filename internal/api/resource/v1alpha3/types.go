// Package v1alpha3 holds the types of resource.k8s.io/v1alpha3 as Kubernetes 1.32 has them. They are those of
// v1beta1, except that a device's capacity is a bare quantity.
package v1alpha3

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
)

// SchemeGroupVersion names this version of the group.
var SchemeGroupVersion = schema.GroupVersion{Group: v1beta1.SchemeGroupVersion.Group, Version: "v1alpha3"}

// These kinds have the same fields in both versions.
type (
	DeviceClass           v1beta1.DeviceClass
	ResourceClaim         v1beta1.ResourceClaim
	ResourceClaimTemplate v1beta1.ResourceClaimTemplate
)

// ResourceSlice is a driver's list of some of the devices in a pool.
type ResourceSlice struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty" wire:"1"`
	Spec              ResourceSliceSpec `json:"spec" wire:"2"`
}

// ResourceSliceSpec differs from v1beta1's only in its devices.
type ResourceSliceSpec struct {
	Driver                      string               `json:"driver" wire:"1"`
	Pool                        v1beta1.ResourcePool `json:"pool" wire:"2"`
	NodeName                    string               `json:"nodeName,omitempty" wire:"3"`
	NodeSelector                *corev1.NodeSelector `json:"nodeSelector,omitempty" wire:"4"`
	AllNodes                    bool                 `json:"allNodes,omitempty" wire:"5"`
	Devices                     []Device             `json:"devices" wire:"6"`
	v1beta1.UnstoredSliceFields `json:",inline"`
}

// Device is one device, named within its pool.
type Device struct {
	Name  string       `json:"name" wire:"1"`
	Basic *BasicDevice `json:"basic,omitempty" wire:"2"`
}

// BasicDevice is what selectors can ask of a device.
type BasicDevice struct {
	Attributes                   map[v1beta1.QualifiedName]v1beta1.DeviceAttribute `json:"attributes,omitempty" wire:"1"`
	Capacity                     map[v1beta1.QualifiedName]resource.Quantity       `json:"capacity,omitempty" wire:"2"`
	v1beta1.UnstoredDeviceFields `json:",inline"`
}
