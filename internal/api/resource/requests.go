// Package resource reads the objects of resource.k8s.io in any of its versions.
package resource

import (
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/api/resource/v1beta2"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/classic"
	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1alpha3"
	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Requests returns those of a ResourceClaim, and none for any other object.
func Requests(obj runtime.Object) []v1beta1.DeviceRequest {
	switch claim := obj.(type) {
	case *v1beta1.ResourceClaim:
		return claim.Spec.Devices.Requests
	case *v1alpha3.ResourceClaim:
		return claim.Spec.Devices.Requests
	case *classic.ResourceClaim:
		return claim.Spec.Devices.Requests
	case *v1beta2.ResourceClaim:
		return Requests(kinds.Recode[*resourcev1.ResourceClaim](claim))
	case *resourcev1.ResourceClaim:
		return kinds.Map(claim.Spec.Devices.Requests, v1beta1.RequestFromV1)
	}
	return nil
}
