package devices

import (
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
)

// The allocator knows only resource.k8s.io/v1. These conversions share what they can with their arguments, and leave
// out configuration, which plays no part in the choice.

func classToV1(class *v1beta1.DeviceClass) *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{ObjectMeta: class.ObjectMeta, Spec: resourcev1.DeviceClassSpec{Selectors: v1beta1.SelectorsToV1(class.Spec.Selectors)}}
}

func claimToV1(claim *v1beta1.ResourceClaim) *resourcev1.ResourceClaim {
	converted := &resourcev1.ResourceClaim{ObjectMeta: claim.ObjectMeta}
	devices := &converted.Spec.Devices
	for _, r := range claim.Spec.Devices.Requests {
		devices.Requests = append(devices.Requests, r.ToV1())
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
