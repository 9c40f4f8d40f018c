package admission

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/auth/node"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

func (w nodeWrite) checkPod(ctx context.Context) error {
	switch subresource, operation := w.GetSubresource(), w.GetOperation(); {
	case subresource == "" && operation == k8sadmission.Create:
		return w.checkMirrorPod(ctx, w.GetObject().(*corev1.Pod))
	case subresource == "" && operation == k8sadmission.Delete:
		return w.checkRemoval(ctx, "node %q can only delete pods with spec.nodeName set to itself")
	case subresource == "":
		return forbidden(w, fmt.Errorf("unexpected operation %q, node %q can only create and delete mirror pods", operation, w.node))
	case subresource == "eviction":
		return w.checkRemoval(ctx, "node %s can only evict pods with spec.nodeName set to itself")
	case subresource == "status":
		return forbidden(w, w.checkPodStatus(w.GetObject().(*corev1.Pod), w.GetOldObject().(*corev1.Pod)))
	default:
		return forbidden(w, fmt.Errorf("unexpected pod subresource %q, only 'status' and 'eviction' are allowed", subresource))
	}
}

func (w nodeWrite) checkRemoval(ctx context.Context, refusal string) error {
	pod, err := client.Pods.On(w.config.Client).Get(ctx, w.GetNamespace(), w.GetName())
	if err == nil && pod.Spec.NodeName != w.node {
		return forbidden(w, fmt.Errorf(refusal, w.node))
	}
	return err
}

func (w nodeWrite) checkPodStatus(pod, old *corev1.Pod) error {
	switch {
	case old.Spec.NodeName != w.node:
		return fmt.Errorf("node %q can only update pod status for pods with spec.nodeName set to itself", w.node)
	case !maps.Equal(pod.Labels, old.Labels):
		return fmt.Errorf("node %q cannot update labels through pod status", w.node)
	case !apiequality.Semantic.DeepEqual(pod.Status.ResourceClaimStatuses, old.Status.ResourceClaimStatuses):
		return fmt.Errorf("node %q cannot update resource claim statues", w.node)
	}
	return nil
}

func (w nodeWrite) checkMirrorPod(ctx context.Context, pod *corev1.Pod) error {
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; !mirror {
		return forbidden(w, fmt.Errorf("pod does not have %q annotation, node %q can only create mirror pods", corev1.MirrorPodAnnotationKey, w.node))
	}
	if pod.Spec.NodeName != w.node {
		return forbidden(w, fmt.Errorf("node %q can only create pods with spec.nodeName set to itself", w.node))
	}
	if err := w.checkMirrorOwner(ctx, pod); err != nil {
		return forbidden(w, err)
	}
	if what := firstReference(pod); what != "" {
		return forbidden(w, fmt.Errorf("node %q can not create pods that reference %s", w.node, what))
	}
	return nil
}

func (w nodeWrite) checkMirrorOwner(ctx context.Context, pod *corev1.Pod) error {
	owners := pod.OwnerReferences
	switch {
	case len(owners) > 1:
		return fmt.Errorf("node %q can only create pods with a single owner reference set to itself", w.node)
	case len(owners) == 0 || owners[0].APIVersion != "v1" || owners[0].Kind != client.Nodes.Kind || owners[0].Name != w.node:
		return fmt.Errorf("node %q can only create pods with an owner reference set to itself", w.node)
	case !ptr.Deref(owners[0].Controller, false):
		return fmt.Errorf("node %q can only create pods with a controller owner reference set to itself", w.node)
	case ptr.Deref(owners[0].BlockOwnerDeletion, false):
		return fmt.Errorf("node %q must not set blockOwnerDeletion on an owner reference", w.node)
	}
	owner, err := client.Nodes.On(w.config.Client).Get(ctx, "", w.node)
	if err == nil && owner.UID != owners[0].UID {
		return fmt.Errorf("node %s UID mismatch: expected %s got %s", w.node, owners[0].UID, owner.UID)
	}
	return err
}

// firstReference names a kind of API object that a pod uses, or is "".
func firstReference(pod *corev1.Pod) string {
	switch used := node.ReferencesOf(pod); {
	case pod.Spec.ServiceAccountName != "":
		return "a service account"
	case len(used.Secrets) > 0:
		return "secrets"
	case len(used.ConfigMaps) > 0:
		return "configmaps"
	case projects(pod, func(source corev1.VolumeProjection) bool { return source.ClusterTrustBundle != nil }):
		return "clustertrustbundles"
	case len(used.VolumeClaims) > 0:
		return "persistentvolumeclaims"
	case len(pod.Spec.ResourceClaims) > 0:
		return "resourceclaims"
	}
	return ""
}

func projects(pod *corev1.Pod, matches func(corev1.VolumeProjection) bool) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, matches)
	})
}

// checkAudiences allows only an audience that one of the pod's volumes, or its CSI driver, asks for.
func (w nodeWrite) checkAudiences(ctx context.Context, pod *corev1.Pod, audiences []string) error {
	if len(audiences) > 1 {
		return errors.New("node may only request 0 or 1 audiences")
	}
	audience := ""
	if len(audiences) == 1 {
		audience = audiences[0]
	}
	if projects(pod, func(source corev1.VolumeProjection) bool {
		return source.ServiceAccountToken != nil && source.ServiceAccountToken.Audience == audience
	}) {
		return nil
	}
	for _, name := range w.driversOf(ctx, pod) {
		driver, err := client.CSIDrivers.On(w.config.Client).Get(ctx, "", name)
		if err == nil && slices.ContainsFunc(driver.Spec.TokenRequests, func(r storagev1.TokenRequest) bool { return r.Audience == audience }) {
			return nil
		}
	}
	return fmt.Errorf("audience %q not found in pod spec volume", audience)
}

func (w nodeWrite) driversOf(ctx context.Context, pod *corev1.Pod) []string {
	var drivers []string
	for _, volume := range pod.Spec.Volumes {
		if volume.CSI != nil {
			drivers = append(drivers, volume.CSI.Driver)
		}
	}
	for _, name := range node.ReferencesOf(pod).VolumeClaims {
		claim, err := client.PersistentVolumeClaims.On(w.config.Client).Get(ctx, pod.Namespace, name)
		if err != nil {
			continue
		}
		if volume, err := client.PersistentVolumes.On(w.config.Client).Get(ctx, "", claim.Spec.VolumeName); err == nil && volume.Spec.CSI != nil {
			drivers = append(drivers, volume.Spec.CSI.Driver)
		}
	}
	return drivers
}
