package resource

import (
	apiresource "k8s.io/apimachinery/pkg/api/resource"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1alpha3"
	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var (
	alphaDeviceClass = alphaView(deviceClass,
		func(c *v1alpha3.DeviceClass) *class { return (*class)(c.DeepCopy()) },
		func(c *class) *v1alpha3.DeviceClass { return (*v1alpha3.DeviceClass)(c.DeepCopy()) },
		nil)
	alphaResourceClaim = alphaView(resourceClaim,
		func(c *v1alpha3.ResourceClaim) *claim { return (*claim)(c.DeepCopy()) },
		func(c *claim) *v1alpha3.ResourceClaim { return (*v1alpha3.ResourceClaim)(c.DeepCopy()) },
		func(_ *release.Release, c *v1alpha3.ResourceClaim) { defaultSpec(&c.Spec) })
	alphaClaimTemplate = alphaView(claimTemplate,
		func(t *v1alpha3.ResourceClaimTemplate) *template { return (*template)(t.DeepCopy()) },
		func(t *template) *v1alpha3.ResourceClaimTemplate {
			return (*v1alpha3.ResourceClaimTemplate)(t.DeepCopy())
		},
		func(_ *release.Release, t *v1alpha3.ResourceClaimTemplate) { defaultSpec(&t.Spec.Spec) })
	alphaResourceSlice = alphaView(resourceSlice, sliceFromAlpha, sliceToAlpha, nil)
)

func alphaView[T, S kinds.Object](stored *kinds.Kind, toStored func(T) S, fromStored func(S) T, setDefaults func(*release.Release, T)) *kinds.Kind {
	spec := kinds.Spec[T]{Info: stored.Info, Default: setDefaults, Fields: map[string]func(T) string{}}
	spec.GroupVersion = v1alpha3.SchemeGroupVersion
	for name, value := range stored.Fields {
		spec.Fields[name] = func(obj T) string { return value(toStored(obj)) }
	}
	return kinds.View(spec, stored, toStored, fromStored)
}

func sliceToAlpha(stored *slice) *v1alpha3.ResourceSlice {
	s := stored.DeepCopy()
	return &v1alpha3.ResourceSlice{ObjectMeta: s.ObjectMeta, Spec: v1alpha3.ResourceSliceSpec{
		Driver: s.Spec.Driver, Pool: s.Spec.Pool, NodeName: s.Spec.NodeName, NodeSelector: s.Spec.NodeSelector, AllNodes: s.Spec.AllNodes,
		Devices: kinds.Map(s.Spec.Devices, func(d v1beta1.Device) v1alpha3.Device {
			if d.Basic == nil {
				return v1alpha3.Device{Name: d.Name}
			}
			capacity := mapValues(d.Basic.Capacity, func(c v1beta1.DeviceCapacity) apiresource.Quantity { return c.Value })
			return v1alpha3.Device{Name: d.Name, Basic: &v1alpha3.BasicDevice{Attributes: d.Basic.Attributes, Capacity: capacity}}
		}),
	}}
}

func sliceFromAlpha(served *v1alpha3.ResourceSlice) *slice {
	s := served.DeepCopy()
	return &slice{ObjectMeta: s.ObjectMeta, Spec: v1beta1.ResourceSliceSpec{
		Driver: s.Spec.Driver, Pool: s.Spec.Pool, NodeName: s.Spec.NodeName, NodeSelector: s.Spec.NodeSelector, AllNodes: s.Spec.AllNodes,
		Devices: kinds.Map(s.Spec.Devices, func(d v1alpha3.Device) v1beta1.Device {
			if d.Basic == nil {
				return v1beta1.Device{Name: d.Name}
			}
			capacity := mapValues(d.Basic.Capacity, func(q apiresource.Quantity) v1beta1.DeviceCapacity { return v1beta1.DeviceCapacity{Value: q} })
			return v1beta1.Device{Name: d.Name, Basic: &v1beta1.BasicDevice{Attributes: d.Basic.Attributes, Capacity: capacity}}
		}),
	}}
}

func mapValues[K comparable, From, To any](values map[K]From, convert func(From) To) map[K]To {
	if values == nil {
		return nil
	}
	converted := make(map[K]To, len(values))
	for key, value := range values {
		converted[key] = convert(value)
	}
	return converted
}
