package resource

import (
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/api/resource/v1beta2"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// stableKinds are those of v1, and of v1beta2, which has the same form.
var stableKinds = []*kinds.Kind{
	kinds.Twin[*resourcev1.DeviceClass, *class](deviceClass, resourcev1.SchemeGroupVersion),
	kinds.Version(resourceClaim, resourcev1.SchemeGroupVersion, claimFromV1, claimToV1, defaultV1Claim),
	kinds.Version(claimTemplate, resourcev1.SchemeGroupVersion, templateFromV1, templateToV1, defaultV1Template),
	kinds.Version(resourceSlice, resourcev1.SchemeGroupVersion, sliceFromV1, sliceToV1, nil),

	kinds.Twin[*v1beta2.DeviceClass, *class](deviceClass, v1beta2.SchemeGroupVersion),
	betaView(resourceClaim, claimFromV1, claimToV1, func(_ *release.Release, c *v1beta2.ResourceClaim) { defaultV1beta2Spec(&c.Spec) }),
	betaView(claimTemplate, templateFromV1, templateToV1, func(_ *release.Release, t *v1beta2.ResourceClaimTemplate) { defaultV1beta2Spec(&t.Spec.Spec) }),
	betaView[*v1beta2.ResourceSlice](resourceSlice, sliceFromV1, sliceToV1, nil),
}

func betaView[T, V1, S kinds.Object](stored *kinds.Kind, fromV1 func(V1) S, toV1 func(S) V1, setDefaults func(*release.Release, T)) *kinds.Kind {
	return kinds.Version(stored, v1beta2.SchemeGroupVersion,
		func(obj T) S { return fromV1(kinds.Recode[V1](obj)) }, func(obj S) T { return kinds.Recode[T](toV1(obj)) }, setDefaults)
}

func defaultV1Claim(_ *release.Release, c *resourcev1.ResourceClaim) { defaultV1Spec(&c.Spec) }

func defaultV1Template(_ *release.Release, t *resourcev1.ResourceClaimTemplate) {
	defaultV1Spec(&t.Spec.Spec)
}

func defaultV1Spec(spec *resourcev1.ResourceClaimSpec) {
	for _, request := range spec.Devices.Requests {
		if exact := request.Exactly; exact != nil {
			defaultAmount(&exact.AllocationMode, &exact.Count)
		}
		for i := range request.FirstAvailable {
			defaultAmount(&request.FirstAvailable[i].AllocationMode, &request.FirstAvailable[i].Count)
		}
	}
}

func defaultV1beta2Spec(spec *v1beta2.ResourceClaimSpec) {
	c := kinds.Recode[*resourcev1.ResourceClaim](&v1beta2.ResourceClaim{Spec: *spec})
	defaultV1Spec(&c.Spec)
	*spec = kinds.Recode[*v1beta2.ResourceClaim](c).Spec
}

// The two forms differ only in requests and in slices, so the rest is converted by way of protobuf.

func claimToV1(stored *claim) *resourcev1.ResourceClaim {
	rest := *stored
	rest.Spec.Devices.Requests = nil
	c := kinds.Recode[*resourcev1.ResourceClaim](&rest)
	c.Spec.Devices.Requests = kinds.Map(stored.Spec.Devices.Requests, v1beta1.DeviceRequest.ToV1)
	return c
}

func claimFromV1(served *resourcev1.ResourceClaim) *claim {
	rest := *served
	rest.Spec.Devices.Requests = nil
	c := kinds.Recode[*claim](&rest)
	c.Spec.Devices.Requests = kinds.Map(served.Spec.Devices.Requests, v1beta1.RequestFromV1)
	return c
}

func templateToV1(t *template) *resourcev1.ResourceClaimTemplate {
	inner := claimToV1(&claim{ObjectMeta: t.Spec.ObjectMeta, Spec: t.Spec.Spec})
	return &resourcev1.ResourceClaimTemplate{
		ObjectMeta: *t.ObjectMeta.DeepCopy(), Spec: resourcev1.ResourceClaimTemplateSpec{ObjectMeta: inner.ObjectMeta, Spec: inner.Spec},
	}
}

func templateFromV1(t *resourcev1.ResourceClaimTemplate) *template {
	inner := claimFromV1(&resourcev1.ResourceClaim{ObjectMeta: t.Spec.ObjectMeta, Spec: t.Spec.Spec})
	return &template{ObjectMeta: *t.ObjectMeta.DeepCopy(), Spec: v1beta1.ResourceClaimTemplateSpec{ObjectMeta: inner.ObjectMeta, Spec: inner.Spec}}
}

func sliceToV1(stored *slice) *resourcev1.ResourceSlice { return stored.ToV1().DeepCopy() }

func sliceFromV1(served *resourcev1.ResourceSlice) *slice {
	s := served.DeepCopy()
	return &slice{ObjectMeta: s.ObjectMeta, Spec: v1beta1.ResourceSliceSpec{
		Driver: s.Spec.Driver, Pool: v1beta1.ResourcePool(s.Spec.Pool), Devices: kinds.Map(s.Spec.Devices, v1beta1.DeviceFromV1),
		NodeName: ptr.Deref(s.Spec.NodeName, ""), NodeSelector: s.Spec.NodeSelector, AllNodes: ptr.Deref(s.Spec.AllNodes, false),
	}}
}
