package node

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/pinnace-k8s/pinnace/internal/podrefs"
)

// References are the names of the objects that a pod uses in its namespace.
type References struct{ Secrets, ConfigMaps, VolumeClaims, ResourceClaims []string }

// ReferencesOf finds them.
func ReferencesOf(pod *corev1.Pod) References {
	var r References
	for _, secret := range pod.Spec.ImagePullSecrets {
		r.Secrets = append(r.Secrets, secret.Name)
	}
	for _, read := range podrefs.Reads(pod) {
		if read.Kind == podrefs.Secret {
			r.Secrets = append(r.Secrets, read.Name)
		} else {
			r.ConfigMaps = append(r.ConfigMaps, read.Name)
		}
	}
	for i := range pod.Spec.Volumes {
		r.addVolume(pod, &pod.Spec.Volumes[i])
	}
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			r.ResourceClaims = append(r.ResourceClaims, *claim.ResourceClaimName)
		}
	}
	for _, made := range pod.Status.ResourceClaimStatuses {
		if made.ResourceClaimName != nil {
			r.ResourceClaims = append(r.ResourceClaims, *made.ResourceClaimName)
		}
	}
	return r
}

func (r *References) addVolume(pod *corev1.Pod, v *corev1.Volume) {
	switch {
	case v.AzureFile != nil:
		r.Secrets = append(r.Secrets, v.AzureFile.SecretName)
	case v.PersistentVolumeClaim != nil:
		r.VolumeClaims = append(r.VolumeClaims, v.PersistentVolumeClaim.ClaimName)
	case v.Ephemeral != nil:
		r.VolumeClaims = append(r.VolumeClaims, ephemeral.VolumeClaimName(pod, v))
	default:
		if secret := driverSecret(v); secret != nil {
			r.Secrets = append(r.Secrets, secret.Name)
		}
	}
}

func driverSecret(v *corev1.Volume) *corev1.LocalObjectReference {
	switch {
	case v.CSI != nil:
		return v.CSI.NodePublishSecretRef
	case v.CephFS != nil:
		return v.CephFS.SecretRef
	case v.Cinder != nil:
		return v.Cinder.SecretRef
	case v.FlexVolume != nil:
		return v.FlexVolume.SecretRef
	case v.ISCSI != nil:
		return v.ISCSI.SecretRef
	case v.RBD != nil:
		return v.RBD.SecretRef
	case v.ScaleIO != nil:
		return v.ScaleIO.SecretRef
	case v.StorageOS != nil:
		return v.StorageOS.SecretRef
	}
	return nil
}

// mountSecrets are those that a node needs for a persistent volume. One with no namespace is in the claim's.
func mountSecrets(v *corev1.PersistentVolumeSource) []*corev1.SecretReference {
	switch {
	case v.CSI != nil:
		return []*corev1.SecretReference{v.CSI.NodePublishSecretRef, v.CSI.NodeStageSecretRef, v.CSI.NodeExpandSecretRef}
	case v.CephFS != nil:
		return []*corev1.SecretReference{v.CephFS.SecretRef}
	case v.Cinder != nil:
		return []*corev1.SecretReference{v.Cinder.SecretRef}
	case v.FlexVolume != nil:
		return []*corev1.SecretReference{v.FlexVolume.SecretRef}
	case v.ISCSI != nil:
		return []*corev1.SecretReference{v.ISCSI.SecretRef}
	case v.RBD != nil:
		return []*corev1.SecretReference{v.RBD.SecretRef}
	case v.ScaleIO != nil:
		return []*corev1.SecretReference{v.ScaleIO.SecretRef}
	case v.StorageOS != nil && v.StorageOS.SecretRef != nil:
		return []*corev1.SecretReference{{Namespace: v.StorageOS.SecretRef.Namespace, Name: v.StorageOS.SecretRef.Name}}
	case v.AzureFile != nil && v.AzureFile.SecretNamespace != nil:
		return []*corev1.SecretReference{{Namespace: *v.AzureFile.SecretNamespace, Name: v.AzureFile.SecretName}}
	case v.AzureFile != nil:
		return []*corev1.SecretReference{{Name: v.AzureFile.SecretName}}
	}
	return nil
}
