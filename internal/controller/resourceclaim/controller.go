// Package resourceclaim makes the claims that pods ask for by template, and frees a claim's devices once no pod
// needs them.
package resourceclaim

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

const serviceAccount = "resource-claim-controller"

// Definition is the resource claim controller.
var Definition = controller.Definition{
	Name: "resourceclaim-controller", Aliases: []string{"resource-claim-controller"}, ServiceAccount: serviceAccount, Start: start,
}

type claimController struct {
	controller.Env
	pods   *controller.Loop[*corev1.Pod]
	claims *controller.Loop[*v1beta1.ResourceClaim]
	events *events.Recorder
}

func start(ctx context.Context, env controller.Env) error {
	if !env.Release.Enabled("DynamicResourceAllocation") {
		return nil
	}
	c := &claimController{Env: env, events: env.Recorder("resource_claim")}
	c.pods, c.claims = controller.NewLoop(env, client.Pods, c.syncPod), controller.NewLoop(env, client.ResourceClaims, c.syncClaim)
	err := client.ResourceClaimTemplates.On(env.Client).Subscribe(ctx, func(_, template *v1beta1.ResourceClaimTemplate) {
		if template != nil {
			c.wakePods(ctx, template.Namespace, "template", template.Name)
		}
	})
	if err != nil {
		return err
	}
	return errors.Join(
		c.pods.Objects.Subscribe(ctx, c.podChanged),
		c.claims.Objects.Subscribe(ctx, func(old, current *v1beta1.ResourceClaim) {
			claim := controller.Versions(old, current)[0]
			c.claims.Add(controller.KeyOf(claim))
			if old == nil || current == nil || (old.Status.Allocation == nil) != (current.Status.Allocation == nil) {
				c.wakePods(ctx, claim.Namespace, "claim", claim.Name)
			}
		}),
	)
}

func (c *claimController) podChanged(old, current *corev1.Pod) {
	if current != nil && len(current.Spec.ResourceClaims) > 0 {
		c.pods.Add(controller.KeyOf(current))
	}
	for _, pod := range controller.Versions(old, current) {
		if current == nil || pod.UID != current.UID || done(current) {
			for _, name := range podclaims.Names(pod) {
				c.claims.Add(controller.Key{Namespace: pod.Namespace, Name: name})
			}
		}
	}
}

// done reports whether a pod will never run again.
func done(pod *corev1.Pod) bool {
	return podlife.Finished(pod) || pod.DeletionTimestamp != nil && pod.Spec.NodeName == ""
}

func referenceKey(namespace, kind, name string) string { return namespace + "/" + kind + "/" + name }

var podsByReference = &client.Index{Keys: func(obj client.Object) (keys []string) {
	pod := obj.(*corev1.Pod)
	for _, name := range podclaims.Names(pod) {
		keys = append(keys, referenceKey(pod.Namespace, "claim", name))
	}
	for _, entry := range pod.Spec.ResourceClaims {
		if entry.ResourceClaimTemplateName != nil {
			keys = append(keys, referenceKey(pod.Namespace, "template", *entry.ResourceClaimTemplateName))
		}
	}
	return keys
}}

func (c *claimController) wakePods(ctx context.Context, namespace, kind, name string) {
	pods, _ := c.pods.Objects.Lookup(ctx, podsByReference, referenceKey(namespace, kind, name)) // fails only at shutdown
	for _, pod := range pods {
		c.pods.Add(controller.KeyOf(pod))
	}
}
