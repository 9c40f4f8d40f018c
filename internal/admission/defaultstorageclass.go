package admission

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/localvolume"
)

// newDefaultStorageClass gives the default class to a claim that names none, not even the empty one.
func newDefaultStorageClass(config Config) k8sadmission.Interface {
	return plugin{mutate: onCreate(func(ctx context.Context, _ string, claim *corev1.PersistentVolumeClaim) error {
		if _, annotated := claim.Annotations[corev1.BetaStorageClassAnnotation]; annotated || claim.Spec.StorageClassName != nil {
			return nil
		}
		classes, err := client.StorageClasses.On(config.Client).List(ctx, "")
		if class := localvolume.DefaultClass(classes); class != nil {
			claim.Spec.StorageClassName = new(class.Name)
		}
		return err
	})}
}
