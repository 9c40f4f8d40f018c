package client

import "github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"

// The resources of dynamic resource allocation.
var (
	DeviceClasses          = clusterScoped[*v1beta1.DeviceClass](v1beta1.SchemeGroupVersion, "deviceclasses", "DeviceClass")
	ResourceClaims         = namespaced[*v1beta1.ResourceClaim](v1beta1.SchemeGroupVersion, "resourceclaims", "ResourceClaim")
	ResourceClaimTemplates = namespaced[*v1beta1.ResourceClaimTemplate](v1beta1.SchemeGroupVersion, "resourceclaimtemplates", "ResourceClaimTemplate")
	ResourceSlices         = clusterScoped[*v1beta1.ResourceSlice](v1beta1.SchemeGroupVersion, "resourceslices", "ResourceSlice")
)

// ResourceSlicesByNode finds slices by spec.nodeName; "" finds those that belong to no one node.
var ResourceSlicesByNode = &Index{Keys: func(obj Object) []string { return []string{obj.(*v1beta1.ResourceSlice).Spec.NodeName} }}
