package devices

import (
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
)

// The allocator knows only resource.k8s.io/v1. These conversions share what they can with their arguments, and leave
// out configuration, which plays no part in the choice.

func sliceToV1(slice *v1beta1.ResourceSlice) *resourcev1.ResourceSlice {
	spec := slice.Spec
	converted := &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{
		Driver: spec.Driver, Pool: resourcev1.ResourcePool(spec.Pool), NodeSelector: spec.NodeSelector,
	}}
	converted.Name = slice.Name
	if spec.NodeName != "" {
		converted.Spec.NodeName = &spec.NodeName
	} else if spec.AllNodes {
		converted.Spec.AllNodes = &spec.AllNodes
	}
	for _, device := range spec.Devices {
		if device.Basic != nil {
			converted.Spec.Devices = append(converted.Spec.Devices, deviceToV1(device))
		}
	}
	return converted
}

func deviceToV1(device v1beta1.Device) resourcev1.Device {
	converted := resourcev1.Device{
		Name:       device.Name,
		Attributes: make(map[resourcev1.QualifiedName]resourcev1.DeviceAttribute, len(device.Basic.Attributes)),
		Capacity:   make(map[resourcev1.QualifiedName]resourcev1.DeviceCapacity, len(device.Basic.Capacity)),
	}
	for name, a := range device.Basic.Attributes {
		converted.Attributes[resourcev1.QualifiedName(name)] = resourcev1.DeviceAttribute{
			IntValue: a.IntValue, BoolValue: a.BoolValue, StringValue: a.StringValue, VersionValue: a.VersionValue,
		}
	}
	for name, capacity := range device.Basic.Capacity {
		// Comparing a quantity may change its form.
		converted.Capacity[resourcev1.QualifiedName(name)] = resourcev1.DeviceCapacity{Value: capacity.Value.DeepCopy()}
	}
	return converted
}

func selectorsToV1(selectors []v1beta1.DeviceSelector) (converted []resourcev1.DeviceSelector) {
	for _, selector := range selectors {
		converted = append(converted, resourcev1.DeviceSelector{CEL: (*resourcev1.CELDeviceSelector)(selector.CEL)})
	}
	return converted
}

func classToV1(class *v1beta1.DeviceClass) *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{ObjectMeta: class.ObjectMeta, Spec: resourcev1.DeviceClassSpec{Selectors: selectorsToV1(class.Spec.Selectors)}}
}

func claimToV1(claim *v1beta1.ResourceClaim) *resourcev1.ResourceClaim {
	converted := &resourcev1.ResourceClaim{ObjectMeta: claim.ObjectMeta}
	devices := &converted.Spec.Devices
	for _, r := range claim.Spec.Devices.Requests {
		devices.Requests = append(devices.Requests, resourcev1.DeviceRequest{Name: r.Name, Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: r.DeviceClassName, Selectors: selectorsToV1(r.Selectors),
			AllocationMode: resourcev1.DeviceAllocationMode(r.AllocationMode), Count: r.Count, AdminAccess: r.AdminAccess,
		}})
	}
	for _, c := range claim.Spec.Devices.Constraints {
		devices.Constraints = append(devices.Constraints, resourcev1.DeviceConstraint{
			Requests: c.Requests, MatchAttribute: (*resourcev1.FullyQualifiedName)(c.MatchAttribute),
		})
	}
	return converted
}

func allocationFromV1(allocation resourcev1.AllocationResult) *v1beta1.AllocationResult {
	converted := &v1beta1.AllocationResult{NodeSelector: allocation.NodeSelector}
	for _, r := range allocation.Devices.Results {
		converted.Devices.Results = append(converted.Devices.Results, v1beta1.DeviceRequestAllocationResult{
			Request: r.Request, Driver: r.Driver, Pool: r.Pool, Device: r.Device, AdminAccess: r.AdminAccess,
		})
	}
	return converted
}
