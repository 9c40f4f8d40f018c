package check

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

const (
	draGroup = "resource.k8s.io"
	// draBeta dropped allocation by a driver's own controller, and began to store claims in a form that 1.31 lacks.
	draBeta Version = 32
)

// PodTemplate returns the metadata and spec of a pod, or of the pods that a built-in workload makes, or else nil.
func (o Object) PodTemplate() map[string]any {
	var template fields
	switch o.GetKind() {
	case "Pod":
		template = o.Object
	case "PodTemplate":
		template = fieldsAt(o.Object, "template")
	case "CronJob":
		template = fieldsAt(o.Object, "spec", "jobTemplate", "spec", "template")
	case "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController":
		template = fieldsAt(o.Object, "spec", "template")
	}
	if template == nil || !IsBuiltIn(o.GroupVersionKind().Group) {
		return nil
	}
	return template
}

// IsCopy says whether a built-in workload made the object, and so has the same hazards, in a place where they can be
// fixed. Old ReplicaSets are such copies too.
func (o Object) IsCopy() bool {
	return o.Live && slices.ContainsFunc(listAt(o.Object, "metadata", "ownerReferences"), func(owner any) bool {
		return valueAt(owner, "controller") == true && slices.Contains([]string{"apps/v1", "batch/v1", "v1"}, textAt(owner, "apiVersion")) &&
			textAt(owner, "kind") != "Node"
	})
}

func (e *examination) checkPodSpec(obj Object) {
	spec := obj.PodTemplate()["spec"]
	if spec == nil || obj.IsCopy() || obj.Live && obj.HasEnded() {
		return
	}
	for _, volume := range listAt(spec, "volumes") {
		if valueAt(volume, "gitRepo") != nil {
			e.Add(GitRepoVolume, e.blockingFrom(33), obj.placeOf("gitRepo"),
				fmt.Sprintf("Volume %q is a gitRepo volume. These are deprecated, and from 1.33 on a kubelet refuses them by default.", textAt(volume, "name")),
				"Clone the repository into an emptyDir volume with an init container.")
		}
	}
	for _, claim := range listAt(spec, "resourceClaims") {
		if valueAt(claim, "source") != nil && e.Target >= 31 {
			e.Add(ClassicDRA, Blocking, obj.placeOf("resourceClaims"), fmt.Sprintf("Resource claim %q has a source, a field that is gone from 1.31 on.", textAt(claim, "name")),
				"Put resourceClaimName or resourceClaimTemplateName directly into the entry.")
		}
	}
	for _, container := range slices.Concat(listAt(spec, "initContainers"), listAt(spec, "containers")) {
		e.checkComponentContainer(obj, container)
		e.checkKubectlContainer(obj, container)
	}
}

// HasEnded says whether it is a pod that has run to its end.
func (o Object) HasEnded() bool {
	phase := corev1.PodPhase(textAt(o.Object, "status", "phase"))
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

func (e *examination) checkMountableSecrets(account Object) {
	const annotation = "kubernetes.io/enforce-mountable-secrets"
	value := valueAt(account.Object, "metadata", "annotations", annotation)
	if value == nil || e.Target < 32 {
		return
	}
	fix := "Remove it: it has no effect."
	if enforced, _ := strconv.ParseBool(fmt.Sprint(value)); enforced {
		fix = "It is still enforced. Keep Secrets that this account's pods must not mount in another namespace, then remove it."
	}
	e.Add(MountableSecrets, Warning, account.placeOf(annotation), "The annotation "+annotation+" is deprecated from 1.32 on.", fix)
}

func isClassicDRAKind(obj Object) bool {
	return obj.GroupVersionKind().Group == draGroup &&
		slices.Contains([]string{"PodScheduling", "PodSchedulingContext", "ResourceClass", "ResourceClaimParameters", "ResourceClassParameters"}, obj.GetKind())
}

func (e *examination) blocksDRADowngrade(obj Object) bool {
	return obj.Live && obj.GroupVersionKind().Group == draGroup && e.Source >= draBeta && e.Target < draBeta
}

func (e *examination) checkDeviceAllocation(obj Object) {
	kind := obj.GroupVersionKind()
	if kind.Group != draGroup {
		return
	}
	const fix = "Delete it, and the pods that use it. Move to a driver that publishes ResourceSlices, with DeviceClasses and claims that name no controller."
	if e.blocksDRADowngrade(obj) {
		e.Add(DRADowngrade, Blocking, obj.Place(), fmt.Sprintf("It is stored in a version of %s that %s cannot read.", draGroup, e.Target),
			"Delete it before the downgrade, and first the pods that use it.")
	}
	if isClassicDRAKind(obj) {
		e.Add(ClassicDRA, e.blockingFrom(e.apis[kind].removed), obj.Place(),
			fmt.Sprintf("%s in %s belongs to classic DRA, and %s.", kind.Kind, obj.GetAPIVersion(), e.apis[kind].fate(e.Target)), fix)
	}
	for _, path := range [][]string{{"spec", "controller"}, {"spec", "spec", "controller"}, {"spec", "suitableNodes"}, {"status", "allocation", "controller"}} {
		if value, field := valueAt(obj.Object, path...), path[len(path)-1]; value != nil && value != "" {
			e.Add(ClassicDRA, e.blockingFrom(draBeta), obj.placeOf(field), fmt.Sprintf("Its field %q belongs to classic DRA, which is gone from %s on.", field, draBeta), fix)
			return
		}
	}
}

func (e *examination) checkAdmissionReviews(obj Object) {
	for _, webhook := range listAt(obj.Object, "webhooks") {
		e.checkReviews(obj, fmt.Sprintf("Webhook %q", textAt(webhook, "name")), webhook, "admissionReviewVersions")
	}
}

func (e *examination) checkConversionReviews(definition Object) {
	if conversion := valueAt(definition.Object, "spec", "conversion"); textAt(conversion, "strategy") == "Webhook" {
		if webhook := valueAt(conversion, "webhook"); webhook != nil { // v1beta1 has the versions one level up
			conversion = webhook
		}
		e.checkReviews(definition, "Its conversion webhook", conversion, "conversionReviewVersions")
	}
}

func (e *examination) checkReviews(obj Object, name string, webhook any, field string) {
	if versions := textsAt(webhook, field); !slices.Contains(versions, "v1") {
		e.Add(WebhookReview, Warning, obj.placeOf(field), name+" accepts no v1 review. API servers still send v1beta1, which has been deprecated since 1.19.",
			"Update the webhook's server, and put v1 first in "+field+".")
	}
}
