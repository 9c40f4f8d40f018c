// Package authentication holds the kinds of authentication.k8s.io.
package authentication

import (
	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind { return []*kinds.Kind{selfSubjectReview, tokenReview} }

var (
	selfSubjectReview = kinds.Define(kinds.Spec[*authenticationv1.SelfSubjectReview]{Info: info("SelfSubjectReview", "selfsubjectreviews")})
	tokenReview       = kinds.Define(kinds.Spec[*authenticationv1.TokenReview]{Info: info("TokenReview", "tokenreviews")})
)

func info(name, resource string) kinds.Info {
	return kinds.Info{GroupVersion: authenticationv1.SchemeGroupVersion, Name: name, Resource: resource, Transient: true}
}
