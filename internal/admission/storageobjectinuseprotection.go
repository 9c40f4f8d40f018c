package admission

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagev1alpha1 "k8s.io/api/storage/v1alpha1"
	storagev1beta1 "k8s.io/api/storage/v1beta1"
	k8sadmission "k8s.io/apiserver/pkg/admission"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// newStorageObjectInUseProtection adds the finalizers that keep a volume, a claim or an attributes class while it is in use.
func newStorageObjectInUseProtection(config Config) k8sadmission.Interface {
	return plugin{mutate: onCreate(func(_ context.Context, _ string, obj client.Object) error {
		var finalizer string
		switch obj.(type) {
		case *corev1.PersistentVolume:
			finalizer = "kubernetes.io/pv-protection"
		case *corev1.PersistentVolumeClaim:
			finalizer = "kubernetes.io/pvc-protection"
		case *storagev1.VolumeAttributesClass, *storagev1beta1.VolumeAttributesClass, *storagev1alpha1.VolumeAttributesClass:
			if !config.Release.Enabled("VolumeAttributesClass") || !config.Release.AtLeast(32) {
				return nil
			}
			finalizer = "kubernetes.io/vac-protection"
		default:
			return nil
		}
		if !slices.Contains(obj.GetFinalizers(), finalizer) {
			obj.SetFinalizers(append(obj.GetFinalizers(), finalizer))
		}
		return nil
	})}
}
