package core

import (
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var serviceAccount = kinds.Define(kinds.Spec[*corev1.ServiceAccount]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "ServiceAccount", Resource: "serviceaccounts",
		ShortNames: []string{"sa"}, Namespaced: true, ReturnDeleted: true, Actions: []*kinds.Kind{tokenRequest},
	},
	Rules: kinds.Rules[*corev1.ServiceAccount]{Prepare: prepareServiceAccount, Warn: warnServiceAccount},
	Columns: []kinds.Column[*corev1.ServiceAccount]{
		kinds.NameColumn[*corev1.ServiceAccount](),
		{
			Name: "Secrets", Description: corev1.ServiceAccount{}.SwaggerDoc()["secrets"],
			Cell: func(a *corev1.ServiceAccount, _ time.Time) any { return len(a.Secrets) },
		},
		kinds.AgeColumn[*corev1.ServiceAccount](),
	},
})

var tokenRequest = kinds.Define(kinds.Spec[*authenticationv1.TokenRequest]{
	Info: kinds.Info{
		GroupVersion: authenticationv1.SchemeGroupVersion, Name: "TokenRequest", Resource: "token",
		Namespaced: true, Transient: true,
	},
	Default: func(_ *release.Release, t *authenticationv1.TokenRequest) {
		if t.Spec.ExpirationSeconds == nil {
			t.Spec.ExpirationSeconds = ptr.To[int64](3600)
		}
	},
	Rules: kinds.Rules[*authenticationv1.TokenRequest]{
		Prepare: func(_ *kinds.Request, t, _ *authenticationv1.TokenRequest) {
			t.Status = authenticationv1.TokenRequestStatus{}
		},
		Validate: func(_ *kinds.Request, t, _ *authenticationv1.TokenRequest) field.ErrorList {
			return kinds.TokenLifetime(field.NewPath("spec", "expirationSeconds"), t.Spec.ExpirationSeconds)
		},
	},
})

// prepareServiceAccount keeps only the names of secrets, so that none can point to another namespace.
func prepareServiceAccount(_ *kinds.Request, a, _ *corev1.ServiceAccount) {
	for i, reference := range a.Secrets {
		a.Secrets[i] = corev1.ObjectReference{Name: reference.Name}
	}
}

func warnServiceAccount(r *kinds.Request, a, old *corev1.ServiceAccount) []string {
	const annotation = "kubernetes.io/enforce-mountable-secrets"
	if r.Release.Minor() < 32 || !metav1.HasAnnotation(a.ObjectMeta, annotation) || old != nil && metav1.HasAnnotation(old.ObjectMeta, annotation) {
		return nil
	}
	return []string{"metadata.annotations[" + annotation + "]: deprecated in v1.32+; " +
		"prefer separate namespaces to isolate access to mounted secrets"}
}
