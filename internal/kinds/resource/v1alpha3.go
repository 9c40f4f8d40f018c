package resource

import (
	apiresource "k8s.io/apimachinery/pkg/api/resource"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/classic"
	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1alpha3"
	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// lastClassicMinor is the last version with the types of package classic.
const lastClassicMinor = 31

var alphaKinds = []*kinds.Kind{
	sinceClassic(kinds.Twin[*v1alpha3.DeviceClass, *class](deviceClass, v1alpha3.SchemeGroupVersion)),
	sinceClassic(alphaView[*claim](resourceClaim, func(r *release.Release, c *v1alpha3.ResourceClaim) { defaultClaim(r, &c.Spec.Devices) })),
	sinceClassic(alphaView[*template](claimTemplate, func(r *release.Release, t *v1alpha3.ResourceClaimTemplate) { defaultClaim(r, &t.Spec.Spec.Devices) })),
	kinds.Version(resourceSlice, v1alpha3.SchemeGroupVersion, sliceFromAlpha, sliceToAlpha, nil),
	untilClassic(kinds.Twin[*classic.DeviceClass, *class](deviceClass, v1alpha3.SchemeGroupVersion)),
	untilClassic(alphaView[*claim](resourceClaim, func(r *release.Release, c *classic.ResourceClaim) { defaultClaim(r, &c.Spec.Devices) })),
	untilClassic(alphaView[*template](claimTemplate, func(r *release.Release, t *classic.ResourceClaimTemplate) { defaultClaim(r, &t.Spec.Spec.Devices) })),
	schedulingContext,
}

func alphaView[S, T kinds.Object](stored *kinds.Kind, setDefaults func(*release.Release, T)) *kinds.Kind {
	return kinds.Version(stored, v1alpha3.SchemeGroupVersion, kinds.Recode[S, T], kinds.Recode[T, S], setDefaults)
}

func sinceClassic(kind *kinds.Kind) *kinds.Kind {
	kind.Since = lastClassicMinor + 1
	return kind
}

func untilClassic(kind *kinds.Kind) *kinds.Kind {
	kind.Until = lastClassicMinor
	return kind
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
