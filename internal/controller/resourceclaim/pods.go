package resourceclaim

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
)

const (
	// entryAnnotation finds a claim again that was made, but not yet recorded in its pod.
	entryAnnotation = "resource.kubernetes.io/pod-claim-name"
	maxNameStem     = 57
)

func (c *claimController) syncPod(ctx context.Context, pod *corev1.Pod) (time.Time, error) {
	if !podstate.Active(pod) {
		return time.Time{}, nil
	}
	var statuses []corev1.PodResourceClaimStatus
	changed := false
	for _, entry := range pod.Spec.ResourceClaims {
		if entry.ResourceClaimTemplateName == nil {
			continue
		}
		name, err := c.claimFor(ctx, pod, entry)
		if err != nil {
			c.events.Warning(events.About(client.Pods.Resource, pod), "FailedResourceClaimCreation", "PodResourceClaim %s: %v", entry.Name, err)
			return time.Time{}, err
		}
		if recorded, _ := podclaims.Name(pod, entry); name != "" {
			statuses, changed = append(statuses, corev1.PodResourceClaimStatus{Name: entry.Name, ResourceClaimName: &name}), changed || name != recorded
		}
	}
	if changed {
		return time.Time{}, c.record(ctx, pod, statuses)
	}
	return time.Time{}, c.reserveIfBound(ctx, pod)
}

// claimFor returns the name of the pod's own claim for a template, which it makes if need be.
func (c *claimController) claimFor(ctx context.Context, pod *corev1.Pod, entry corev1.PodResourceClaim) (string, error) {
	if name, known := podclaims.Name(pod, entry); known {
		if name == "" {
			return "", nil
		}
		claim, err := c.claims.Objects.Get(ctx, pod.Namespace, name)
		if controller.IgnoreNotFound(err) != nil || err == nil && podclaims.CheckOwner(pod, claim) == nil {
			return name, err
		}
	}
	owned, err := ownership.Controlled(ctx, c.Client, client.ResourceClaims, pod)
	if err != nil {
		return "", err
	}
	for _, claim := range owned {
		if claim.Annotations[entryAnnotation] == entry.Name {
			return claim.Name, nil
		}
	}
	template, err := client.ResourceClaimTemplates.On(c.Client).Get(ctx, pod.Namespace, *entry.ResourceClaimTemplateName)
	if apierrors.IsNotFound(err) {
		err = apierrors.NewNotFound(v1beta1.SchemeGroupVersion.WithResource("resourceclaimtemplate").GroupResource(), *entry.ResourceClaimTemplateName)
	}
	if err != nil {
		return "", fmt.Errorf("resource claim template %q: %w", *entry.ResourceClaimTemplateName, err)
	}
	wanted := newClaim(pod, entry.Name, template.Spec)
	claim, err := c.claims.Objects.Create(ctx, wanted)
	if err != nil {
		return "", fmt.Errorf("create ResourceClaim %s: %w", wanted.Name, err)
	}
	return claim.Name, nil
}

func newClaim(pod *corev1.Pod, entry string, template v1beta1.ResourceClaimTemplateSpec) *v1beta1.ResourceClaim {
	stem := pod.Name + "-" + entry + "-"
	if whole := len(stem); whole > maxNameStem {
		shorten := func(part string) string { return part[:len(part)*maxNameStem/whole] }
		stem = shorten(pod.Name) + "-" + shorten(entry)
	}
	return &v1beta1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, GenerateName: stem, Labels: template.ObjectMeta.Labels,
			Annotations:     controller.With(template.ObjectMeta.Annotations, entryAnnotation, entry),
			OwnerReferences: []metav1.OwnerReference{ownership.Of(client.Pods, pod).Reference()},
		},
		Spec: template.Spec,
	}
}

func (c *claimController) record(ctx context.Context, pod *corev1.Pod, statuses []corev1.PodResourceClaimStatus) error {
	patch, err := json.Marshal(map[string]any{
		"apiVersion": "v1", "kind": client.Pods.Kind,
		"metadata": map[string]any{"namespace": pod.Namespace, "name": pod.Name, "uid": pod.UID},
		"status":   map[string]any{"resourceClaimStatuses": statuses},
	})
	if err != nil {
		return err
	}
	identity := client.ControllerIdentity(serviceAccount)
	identity.Manager = "ResourceClaimController"
	_, err = client.Pods.On(c.Client.As(identity)).Patch(ctx, "status", pod.Namespace, pod.Name, types.ApplyYAMLPatchType, patch)
	return controller.IgnoreNotFound(err)
}

// reserveIfBound does for a pod that named its node what the scheduler would have done, if its claims are allocated.
func (c *claimController) reserveIfBound(ctx context.Context, pod *corev1.Pod) error {
	if pod.Spec.NodeName == "" {
		return nil
	}
	for _, name := range podclaims.Names(pod) {
		claim, err := c.claims.Objects.Get(ctx, pod.Namespace, name)
		if err == nil && claim.Status.Allocation != nil && claim.DeletionTimestamp == nil && !podclaims.Reserved(claim, pod) {
			reserved := *claim
			reserved.Status.ReservedFor = append(slices.Clone(claim.Status.ReservedFor), podclaims.Consumer(pod))
			_, err = c.claims.Objects.UpdateStatus(ctx, &reserved)
		}
		if controller.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
