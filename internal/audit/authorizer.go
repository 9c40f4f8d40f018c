package audit

import (
	"context"

	kubeaudit "k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

const (
	decisionAnnotation = "authorization.k8s.io/decision"
	reasonAnnotation   = "authorization.k8s.io/reason"
)

// Authorizer annotates each record with the verdict on its request. Other questions that the request leads to, such
// as whether its user may impersonate, are left out.
func Authorizer(inner authorizer.Authorizer) authorizer.Authorizer {
	return authorizer.AuthorizerFunc(func(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		decision, reason, err := inner.Authorize(ctx, a)
		r := From(ctx)
		if r == nil || a.GetVerb() != r.request.Verb || a.GetPath() != r.request.Path {
			return decision, reason, err
		}
		switch _, decided := r.library.GetEventAnnotation(reasonAnnotation); {
		case decided:
		case decision == authorizer.DecisionAllow:
			kubeaudit.AddAuditAnnotations(ctx, decisionAnnotation, "allow", reasonAnnotation, reason)
		case err != nil:
			kubeaudit.AddAuditAnnotation(ctx, reasonAnnotation, "internal error")
		default:
			kubeaudit.AddAuditAnnotations(ctx, decisionAnnotation, "forbid", reasonAnnotation, reason)
		}
		return decision, reason, err
	})
}
