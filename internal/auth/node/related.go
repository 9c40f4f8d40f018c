package node

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	resourcev1beta1 "github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

var volumesByClaim = &client.Index{Keys: func(obj client.Object) []string {
	if claim := obj.(*corev1.PersistentVolume).Spec.ClaimRef; claim != nil {
		return []string{claim.Namespace + "/" + claim.Name}
	}
	return nil
}}

// related reports whether an object is the node's own, or is needed by one of its pods. What cannot be read is not.
func (r request) related(ctx context.Context) bool {
	switch r.GetResource() {
	case "pods":
		pod, err := client.Pods.On(r.client).Get(ctx, r.GetNamespace(), r.GetName())
		return err == nil && pod.Spec.NodeName == r.node
	case "volumeattachments":
		attachment, err := r.client.Get(ctx, client.VolumeAttachments.Resource, "", r.GetName())
		return err == nil && attachment.(*storagev1.VolumeAttachment).Spec.NodeName == r.node
	case "resourceslices":
		resource := client.Resource{GroupVersionResource: resourcev1beta1.SchemeGroupVersion.WithResource("resourceslices")}
		slice, err := r.client.Get(ctx, resource, "", r.GetName())
		return err == nil && slice.(*resourcev1beta1.ResourceSlice).Spec.NodeName == r.node
	}
	pods, _ := client.Pods.On(r.client).Lookup(ctx, client.PodsByNode, r.node)
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey] // the node wrote it, so it proves nothing
		return !mirror && r.neededBy(ctx, pod)
	})
}

func (r request) neededBy(ctx context.Context, pod *corev1.Pod) bool {
	used := ReferencesOf(pod)
	names := map[string][]string{
		"secrets": used.Secrets, "configmaps": used.ConfigMaps, "persistentvolumeclaims": used.VolumeClaims,
		"resourceclaims": used.ResourceClaims, "serviceaccounts": {pod.Spec.ServiceAccountName},
	}[r.GetResource()]
	if pod.Namespace == r.GetNamespace() && slices.Contains(names, r.GetName()) {
		return true
	}
	return slices.ContainsFunc(used.VolumeClaims, func(claim string) bool {
		volumes, _ := client.PersistentVolumes.On(r.client).Lookup(ctx, volumesByClaim, pod.Namespace+"/"+claim)
		return slices.ContainsFunc(volumes, r.neededToMount)
	})
}

func (r request) neededToMount(volume *corev1.PersistentVolume) bool {
	if r.GetResource() == "persistentvolumes" {
		return volume.Name == r.GetName()
	}
	return r.GetResource() == "secrets" && slices.ContainsFunc(mountSecrets(&volume.Spec.PersistentVolumeSource), func(secret *corev1.SecretReference) bool {
		return secret != nil && secret.Name == r.GetName() && cmp.Or(secret.Namespace, volume.Spec.ClaimRef.Namespace) == r.GetNamespace()
	})
}
