package core

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var namespace = kinds.Define(kinds.Spec[*corev1.Namespace]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "Namespace", Resource: "namespaces", ShortNames: []string{"ns"},
		ValidName: apivalidation.ValidateNamespaceName, ReturnDeleted: true,
	},
	Default: defaultNamespace,
	Rules: kinds.Rules[*corev1.Namespace]{
		Verbs:    []string{"create", "delete", "get", "list", "patch", "update", "watch"},
		ReadOnly: []string{"status"},
		Prepare:  prepareNamespace,
		Validate: func(_ *kinds.Request, n, _ *corev1.Namespace) field.ErrorList {
			return validateNamespaceFinalizers(n, func(int) *field.Path { return field.NewPath("spec", "finalizers") })
		},
	},
	Subresources: map[string]kinds.Rules[*corev1.Namespace]{
		"status": {ReadOnly: []string{"spec"}, Validate: validateNamespacePhase},
		"finalize": {
			Verbs: []string{"update"}, ReadOnly: []string{"status"},
			Validate: func(_ *kinds.Request, n, _ *corev1.Namespace) field.ErrorList {
				return validateNamespaceFinalizers(n, field.NewPath("spec", "finalizers").Index)
			},
		},
	},
	BeginDelete: func(_ *kinds.Request, n *corev1.Namespace) { n.Status.Phase = corev1.NamespaceTerminating },
	Held:        func(n *corev1.Namespace) bool { return len(n.Spec.Finalizers) > 0 },
	Columns: []kinds.Column[*corev1.Namespace]{
		kinds.NameColumn[*corev1.Namespace](),
		{Name: "Status", Description: "The status of the namespace", Cell: func(n *corev1.Namespace, _ time.Time) any {
			return string(n.Status.Phase)
		}},
		kinds.AgeColumn[*corev1.Namespace](),
	},
	Fields: map[string]func(*corev1.Namespace) string{
		"status.phase": func(n *corev1.Namespace) string { return string(n.Status.Phase) },
	},
})

func defaultNamespace(_ *release.Release, n *corev1.Namespace) {
	if n.Name != "" {
		metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelMetadataName, n.Name)
	}
	if n.Status.Phase == "" {
		n.Status.Phase = corev1.NamespaceActive
	}
}

func prepareNamespace(_ *kinds.Request, n, old *corev1.Namespace) {
	if old != nil {
		n.Spec.Finalizers = slices.Clone(old.Spec.Finalizers)
		return
	}
	n.Status = corev1.NamespaceStatus{Phase: corev1.NamespaceActive}
	if !slices.Contains(n.Spec.Finalizers, corev1.FinalizerKubernetes) {
		n.Spec.Finalizers = append(n.Spec.Finalizers, corev1.FinalizerKubernetes)
	}
}

func validateNamespaceFinalizers(n *corev1.Namespace, pathOf func(index int) *field.Path) field.ErrorList {
	var errs field.ErrorList
	standard := []corev1.FinalizerName{corev1.FinalizerKubernetes, metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}
	for i, name := range n.Spec.Finalizers {
		errs = append(errs, apivalidation.ValidateFinalizerName(string(name), pathOf(i))...)
		if !strings.Contains(string(name), "/") && !slices.Contains(standard, name) {
			errs = append(errs, field.Invalid(pathOf(i), name, "name is neither a standard finalizer name nor is it fully qualified"))
		}
	}
	return errs
}

func validateNamespacePhase(_ *kinds.Request, n, _ *corev1.Namespace) field.ErrorList {
	want, message := corev1.NamespaceActive, "may only be 'Active' if `deletionTimestamp` is empty"
	if n.DeletionTimestamp != nil {
		want, message = corev1.NamespaceTerminating, "may only be 'Terminating' if `deletionTimestamp` is not empty"
	}
	if n.Status.Phase == want {
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath("status", "Phase"), n.Status.Phase, message)}
}
