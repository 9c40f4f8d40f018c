package storage

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

var storageCapacity = kinds.Define(kinds.Spec[*storagev1.CSIStorageCapacity]{
	Info: kinds.Info{
		GroupVersion: storagev1.SchemeGroupVersion, Name: "CSIStorageCapacity", Resource: "csistoragecapacities",
		Namespaced: true, RequireVersion: true,
	},
	Rules: kinds.Rules[*storagev1.CSIStorageCapacity]{Validate: validateCapacity, Warn: warnCapacity},
})

func validateCapacity(_ *kinds.Request, c, old *storagev1.CSIStorageCapacity) field.ErrorList {
	topology, class := field.NewPath("nodeTopology"), field.NewPath("storageClassName")
	p := kinds.Problems{Errors: append(kinds.ValidateSelector(topology, c.NodeTopology), kinds.DNSSubdomain(class, c.StorageClassName)...)}
	if c.Capacity != nil {
		p.Add(podspec.ValidateQuantity(corev1.ResourceStorage, *c.Capacity, field.NewPath("capacity"))...)
	}
	if old != nil {
		p.Immutable(topology, c.NodeTopology, old.NodeTopology)
		p.Immutable(class, c.StorageClassName, old.StorageClassName)
	}
	return p.Errors
}

func warnCapacity(_ *kinds.Request, c, _ *storagev1.CSIStorageCapacity) []string {
	if c.NodeTopology == nil {
		return nil
	}
	var warnings []string
	path := field.NewPath("nodeTopology")
	for i, expression := range c.NodeTopology.MatchExpressions {
		warnings = append(warnings, podspec.WarnNodeLabel(path.Child("matchExpressions").Index(i).Child("key"), expression.Key)...)
	}
	for _, key := range slices.Sorted(maps.Keys(c.NodeTopology.MatchLabels)) {
		warnings = append(warnings, adviseOnLabel(path.Child("matchLabels", key), key)...)
	}
	return warnings
}
