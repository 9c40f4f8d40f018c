package admission

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// newStorageObjectInUseProtection adds the finalizers that keep a volume or a claim while it is in use.
func newStorageObjectInUseProtection(Config) k8sadmission.Interface {
	return plugin{mutate: onCreate(func(_ context.Context, _ string, obj client.Object) error {
		var finalizer string
		switch obj.(type) {
		case *corev1.PersistentVolume:
			finalizer = "kubernetes.io/pv-protection"
		case *corev1.PersistentVolumeClaim:
			finalizer = "kubernetes.io/pvc-protection"
		default:
			return nil
		}
		if !slices.Contains(obj.GetFinalizers(), finalizer) {
			obj.SetFinalizers(append(obj.GetFinalizers(), finalizer))
		}
		return nil
	})}
}
