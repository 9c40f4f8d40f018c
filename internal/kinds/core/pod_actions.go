package core

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

var binding = defineBinding("bindings")

var podEviction = kinds.Define(kinds.Spec[*policyv1.Eviction]{
	Info: kinds.Info{GroupVersion: policyv1.SchemeGroupVersion, Name: "Eviction", Resource: "eviction", Namespaced: true, Transient: true},
})

// defineBinding defines Binding for one of its two routes: a resource, and a subresource of pods.
func defineBinding(resource string) *kinds.Kind {
	return kinds.Define(kinds.Spec[*corev1.Binding]{
		Info:  kinds.Info{GroupVersion: corev1.SchemeGroupVersion, Name: "Binding", Resource: resource, Namespaced: true, Transient: true},
		Rules: kinds.Rules[*corev1.Binding]{Validate: validateBinding},
	})
}

func validateBinding(_ *kinds.Request, b, _ *corev1.Binding) field.ErrorList {
	var errs field.ErrorList
	if b.Target.Kind != "" && b.Target.Kind != "Node" {
		errs = append(errs, field.NotSupported(field.NewPath("target", "kind"), b.Target.Kind, []string{"Node", "<empty>"}))
	}
	if b.Target.Name == "" {
		errs = append(errs, field.Required(field.NewPath("target", "name"), ""))
	}
	return errs
}
