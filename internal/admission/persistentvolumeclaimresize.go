package admission

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// newPersistentVolumeClaimResize lets a claim grow only if it is bound and its class allows expansion.
func newPersistentVolumeClaimResize(config Config) k8sadmission.Interface {
	return plugin{validate: func(ctx context.Context, a k8sadmission.Attributes) error {
		claim, ok := written[*corev1.PersistentVolumeClaim](a, k8sadmission.Update)
		old, _ := a.GetOldObject().(*corev1.PersistentVolumeClaim)
		if !ok || old == nil || claim.Spec.Resources.Requests.Storage().Cmp(*old.Spec.Resources.Requests.Storage()) <= 0 {
			return nil
		}
		if old.Status.Phase != corev1.ClaimBound {
			return forbidden(a, errors.New("Only bound persistent volume claims can be expanded"))
		}
		name := volume.GetPersistentVolumeClaimClass(claim)
		class, err := client.StorageClasses.On(config.Client).Get(ctx, "", name)
		if err != nil || name != volume.GetPersistentVolumeClaimClass(old) || !ptr.Deref(class.AllowVolumeExpansion, false) {
			return forbidden(a, errors.New("only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize"))
		}
		return nil
	}}
}
