// Package admissionregistration holds the kinds of admissionregistration.k8s.io.
package admissionregistration

import (
	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{mutatingWebhooks, validatingPolicy, policyBinding, validatingWebhooks}
}

func info(name, resource string) kinds.Info {
	return kinds.Info{
		GroupVersion: registrationv1.SchemeGroupVersion, Name: name, Resource: resource,
		Categories: []string{"api-extensions"}, RequireVersion: true, AnyFinalizer: true,
	}
}
