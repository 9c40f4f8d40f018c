package v1beta1

import (
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/pinnace-k8s/pinnace/internal/api/wire"
)

// These convert the parts that have another form in v1.

// ToV1 returns a request that shares nothing with r.
func (r DeviceRequest) ToV1() resourcev1.DeviceRequest {
	converted := resourcev1.DeviceRequest{Name: r.Name}
	if r.IsExact() {
		converted.Exactly = &resourcev1.ExactDeviceRequest{
			DeviceClassName: r.DeviceClassName, Selectors: SelectorsToV1(r.Selectors),
			AllocationMode: resourcev1.DeviceAllocationMode(r.AllocationMode), Count: r.Count, AdminAccess: wire.DeepCopy(r.AdminAccess),
		}
	}
	for _, s := range r.FirstAvailable {
		converted.FirstAvailable = append(converted.FirstAvailable, resourcev1.DeviceSubRequest{
			Name: s.Name, DeviceClassName: s.DeviceClassName, Selectors: SelectorsToV1(s.Selectors),
			AllocationMode: resourcev1.DeviceAllocationMode(s.AllocationMode), Count: s.Count,
		})
	}
	return converted
}

// RequestFromV1 is the reverse of DeviceRequest.ToV1.
func RequestFromV1(r resourcev1.DeviceRequest) DeviceRequest {
	converted := DeviceRequest{Name: r.Name}
	if e := r.Exactly; e != nil {
		converted.DeviceClassName, converted.Selectors = e.DeviceClassName, selectorsFromV1(e.Selectors)
		converted.AllocationMode, converted.Count, converted.AdminAccess = DeviceAllocationMode(e.AllocationMode), e.Count, wire.DeepCopy(e.AdminAccess)
	}
	for _, s := range r.FirstAvailable {
		converted.FirstAvailable = append(converted.FirstAvailable, DeviceSubRequest{
			Name: s.Name, DeviceClassName: s.DeviceClassName, Selectors: selectorsFromV1(s.Selectors),
			AllocationMode: DeviceAllocationMode(s.AllocationMode), Count: s.Count,
		})
	}
	return converted
}

// SelectorsToV1 returns selectors that share nothing with the given ones.
func SelectorsToV1(selectors []DeviceSelector) (converted []resourcev1.DeviceSelector) {
	for _, s := range selectors {
		converted = append(converted, resourcev1.DeviceSelector{CEL: (*resourcev1.CELDeviceSelector)(s.CEL).DeepCopy()})
	}
	return converted
}

func selectorsFromV1(selectors []resourcev1.DeviceSelector) (converted []DeviceSelector) {
	for _, s := range selectors {
		converted = append(converted, DeviceSelector{CEL: (*CELDeviceSelector)(s.CEL.DeepCopy())})
	}
	return converted
}

// ToV1 returns a slice that shares what it can with o.
func (o *ResourceSlice) ToV1() *resourcev1.ResourceSlice {
	spec := &o.Spec
	converted := &resourcev1.ResourceSlice{ObjectMeta: o.ObjectMeta, Spec: resourcev1.ResourceSliceSpec{
		Driver: spec.Driver, Pool: resourcev1.ResourcePool(spec.Pool), NodeSelector: spec.NodeSelector,
	}}
	if spec.NodeName != "" {
		converted.Spec.NodeName = &spec.NodeName
	}
	if spec.AllNodes {
		converted.Spec.AllNodes = &spec.AllNodes
	}
	for _, device := range spec.Devices {
		converted.Spec.Devices = append(converted.Spec.Devices, device.toV1())
	}
	return converted
}

func (d Device) toV1() resourcev1.Device {
	converted := resourcev1.Device{Name: d.Name}
	if d.Basic == nil {
		return converted
	}
	converted.Attributes = convertMap[resourcev1.QualifiedName](d.Basic.Attributes, func(a DeviceAttribute) resourcev1.DeviceAttribute {
		return resourcev1.DeviceAttribute{IntValue: a.IntValue, BoolValue: a.BoolValue, StringValue: a.StringValue, VersionValue: a.VersionValue}
	})
	converted.Capacity = convertMap[resourcev1.QualifiedName](d.Basic.Capacity, func(c DeviceCapacity) resourcev1.DeviceCapacity {
		return resourcev1.DeviceCapacity{Value: c.Value.DeepCopy()} // comparing a quantity may change its form
	})
	return converted
}

// DeviceFromV1 returns a device that shares what it can with d.
func DeviceFromV1(d resourcev1.Device) Device {
	return Device{Name: d.Name, Basic: &BasicDevice{
		Attributes: convertMap[QualifiedName](d.Attributes, func(a resourcev1.DeviceAttribute) DeviceAttribute {
			return DeviceAttribute{IntValue: a.IntValue, BoolValue: a.BoolValue, StringValue: a.StringValue, VersionValue: a.VersionValue}
		}),
		Capacity: convertMap[QualifiedName](d.Capacity, func(c resourcev1.DeviceCapacity) DeviceCapacity { return DeviceCapacity{Value: c.Value} }),
	}}
}

func convertMap[ToKey, FromKey ~string, From, To any](values map[FromKey]From, convert func(From) To) map[ToKey]To {
	if values == nil {
		return nil
	}
	converted := make(map[ToKey]To, len(values))
	for key, value := range values {
		converted[ToKey(key)] = convert(value)
	}
	return converted
}
