package admission

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// newDefaultStorageClass gives the default class to a claim that names none, not even the empty one.
func newDefaultStorageClass(config Config) k8sadmission.Interface {
	return plugin{mutate: onCreate(func(ctx context.Context, _ string, claim *corev1.PersistentVolumeClaim) (err error) {
		if _, annotated := claim.Annotations[corev1.BetaStorageClassAnnotation]; !annotated && claim.Spec.StorageClassName == nil {
			claim.Spec.StorageClassName, err = defaultClass(ctx, config.Client, client.StorageClasses.Resource,
				"storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
		}
		return err
	})}
}

// defaultClass names the newest class on which one of the annotations is true, and of equals the first by name.
func defaultClass(ctx context.Context, c client.Interface, resource client.Resource, annotations ...string) (*string, error) {
	classes, err := c.List(ctx, resource, "")
	var newest client.Object
	for _, class := range classes {
		marked := slices.ContainsFunc(annotations, func(key string) bool { return class.GetAnnotations()[key] == "true" })
		if marked && (newest == nil || class.GetCreationTimestamp().After(newest.GetCreationTimestamp().Time)) {
			newest = class
		}
	}
	if newest == nil {
		return nil, err
	}
	return new(newest.GetName()), nil
}
