package core

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

// outsidePodSpec is what a subresource that edits part of a pod's spec cannot change.
var outsidePodSpec = []string{"status", "metadata.labels", "metadata.annotations", "metadata.finalizers", "metadata.ownerReferences"}

var ephemeralContainerRules = kinds.Rules[*corev1.Pod]{
	ReadOnly: outsidePodSpec,
	Prepare: func(r *kinds.Request, p, old *corev1.Pod) {
		sent := p.Spec.EphemeralContainers
		old.Spec.DeepCopyInto(&p.Spec)
		p.Spec.EphemeralContainers = sent
		settleSpec(r, p, old)
	},
	Validate: validateEphemeralContainers,
}

func isStaticPod(p *corev1.Pod) bool {
	_, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

func validateEphemeralContainers(r *kinds.Request, p, old *corev1.Pod) field.ErrorList {
	if isStaticPod(old) {
		return field.ErrorList{field.Forbidden(field.NewPath(""), "static pods do not support ephemeral containers")}
	}
	errs, path, sent := podspec.ValidatePod(r, p, old), field.NewPath("spec", "ephemeralContainers"), p.Spec.EphemeralContainers
	for _, was := range old.Spec.EphemeralContainers {
		i := slices.IndexFunc(sent, func(c corev1.EphemeralContainer) bool { return c.Name == was.Name })
		if i < 0 {
			errs = append(errs, field.Forbidden(path, fmt.Sprintf("existing ephemeral containers %q may not be removed\n", was.Name)))
		} else if !apiequality.Semantic.DeepEqual(was, sent[i]) {
			errs = append(errs, field.Forbidden(path, fmt.Sprintf("existing ephemeral containers %q may not be changed\n%s", was.Name, diff.Diff(was, sent[i]))))
		}
	}
	return errs
}
