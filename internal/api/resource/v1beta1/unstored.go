package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// UnstoredRequestFields are the alpha fields of a request.
type UnstoredRequestFields struct {
	Tolerations []resourcev1.DeviceToleration    `json:"tolerations,omitempty"`
	Capacity    *resourcev1.CapacityRequirements `json:"capacity,omitempty"`
}

// UnstoredResultFields are the alpha fields of an allocated device.
type UnstoredResultFields struct {
	Tolerations              []resourcev1.DeviceToleration       `json:"tolerations,omitempty"`
	BindingConditions        []string                            `json:"bindingConditions,omitempty"`
	BindingFailureConditions []string                            `json:"bindingFailureConditions,omitempty"`
	ShareID                  *string                             `json:"shareID,omitempty"`
	ConsumedCapacity         map[QualifiedName]resource.Quantity `json:"consumedCapacity,omitempty"`
}

// UnstoredSliceFields are the alpha fields of a slice.
type UnstoredSliceFields struct {
	PerDeviceNodeSelection *bool                   `json:"perDeviceNodeSelection,omitempty"`
	SharedCounters         []resourcev1.CounterSet `json:"sharedCounters,omitempty"`
}

// UnstoredDeviceFields are the alpha fields of a device.
type UnstoredDeviceFields struct {
	ConsumesCounters         []resourcev1.DeviceCounterConsumption `json:"consumesCounters,omitempty"`
	NodeName                 *string                               `json:"nodeName,omitempty"`
	NodeSelector             *corev1.NodeSelector                  `json:"nodeSelector,omitempty"`
	AllNodes                 *bool                                 `json:"allNodes,omitempty"`
	Taints                   []resourcev1.DeviceTaint              `json:"taints,omitempty"`
	BindsToNode              *bool                                 `json:"bindsToNode,omitempty"`
	BindingConditions        []string                              `json:"bindingConditions,omitempty"`
	BindingFailureConditions []string                              `json:"bindingFailureConditions,omitempty"`
	AllowMultipleAllocations *bool                                 `json:"allowMultipleAllocations,omitempty"`
}
