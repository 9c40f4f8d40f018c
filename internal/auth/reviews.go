package auth

import (
	"context"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// Reviewer answers the kinds of authentication.k8s.io and authorization.k8s.io.
type Reviewer struct {
	Chain     *Chain
	Tokens    authenticator.Token
	Audiences []string // the API's own
}

// Review fills in the status of a valid review.
func (r Reviewer) Review(ctx context.Context, obj client.Object) error {
	caller, _ := request.UserFrom(ctx)
	switch review := obj.(type) {
	case *authorizationv1.SubjectAccessReview:
		review.Status = r.access(ctx, subjectOf(review.Spec), review.Spec.ResourceAttributes, review.Spec.NonResourceAttributes)
	case *authorizationv1.LocalSubjectAccessReview:
		review.Status = r.access(ctx, subjectOf(review.Spec), review.Spec.ResourceAttributes, nil)
	case *authorizationv1.SelfSubjectAccessReview:
		review.Status = r.access(ctx, caller, review.Spec.ResourceAttributes, review.Spec.NonResourceAttributes)
	case *authorizationv1.SelfSubjectRulesReview:
		if review.Spec.Namespace == "" {
			return apierrors.NewBadRequest("no namespace on request")
		}
		*review = authorizationv1.SelfSubjectRulesReview{Status: r.rules(ctx, caller, review.Spec.Namespace)}
	case *authenticationv1.SelfSubjectReview:
		review.CreationTimestamp, review.Status.UserInfo = metav1.Now(), userInfo(caller)
	case *authenticationv1.TokenReview:
		if review.Spec.Token == "" {
			return apierrors.NewBadRequest("token is required for TokenReview in authentication")
		}
		review.Status = r.token(ctx, review.Spec)
	}
	return nil
}

func subjectOf(spec authorizationv1.SubjectAccessReviewSpec) user.Info {
	return &user.DefaultInfo{Name: spec.User, UID: spec.UID, Groups: spec.Groups, Extra: convertExtra[[]string](spec.Extra)}
}

func userInfo(who user.Info) authenticationv1.UserInfo {
	return authenticationv1.UserInfo{Username: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups(), Extra: convertExtra[authenticationv1.ExtraValue](who.GetExtra())}
}

func convertExtra[To, From ~[]string](extra map[string]From) map[string]To {
	converted := map[string]To{}
	for key, values := range extra {
		converted[key] = To(values)
	}
	return converted
}

func (r Reviewer) access(ctx context.Context, who user.Info, resource *authorizationv1.ResourceAttributes, path *authorizationv1.NonResourceAttributes) authorizationv1.SubjectAccessReviewStatus {
	var a authorizer.AttributesRecord
	if resource != nil {
		a = resourceAttributes(resource)
	} else {
		a.Verb, a.Path = path.Verb, path.Path
	}
	a.User = who
	decision, reason, err := r.Chain.Authorize(ctx, a)
	return authorizationv1.SubjectAccessReviewStatus{
		Allowed: decision == authorizer.DecisionAllow, Denied: decision == authorizer.DecisionDeny, Reason: reason,
		EvaluationError: textOf(err, a.FieldSelectorParsingErr, a.LabelSelectorParsingErr),
	}
}

func (r Reviewer) rules(ctx context.Context, who user.Info, namespace string) authorizationv1.SubjectRulesReviewStatus {
	status := authorizationv1.SubjectRulesReviewStatus{ResourceRules: []authorizationv1.ResourceRule{}, NonResourceRules: []authorizationv1.NonResourceRule{}}
	var errs []error
	for _, l := range *r.Chain.links.Load() {
		rules, err := l.Rules(ctx, who, namespace)
		if errs = append(errs, err); err != nil && len(rules) == 0 {
			status.Incomplete = true
		}
		for _, rule := range rules {
			if len(rule.Resources) > 0 {
				status.ResourceRules = append(status.ResourceRules, authorizationv1.ResourceRule{Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames})
			} else {
				status.NonResourceRules = append(status.NonResourceRules, authorizationv1.NonResourceRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
			}
		}
	}
	status.EvaluationError = textOf(errs...)
	return status
}

func (r Reviewer) token(ctx context.Context, spec authenticationv1.TokenReviewSpec) authenticationv1.TokenReviewStatus {
	if len(spec.Audiences) == 0 {
		spec.Audiences = r.Audiences
	}
	response, ok, err := r.Tokens.AuthenticateToken(authenticator.WithAudiences(ctx, spec.Audiences), spec.Token)
	if !ok || err != nil {
		return authenticationv1.TokenReviewStatus{Error: textOf(errInvalidToken, err)}
	}
	status := authenticationv1.TokenReviewStatus{Authenticated: true, User: userInfo(response.User), Audiences: response.Audiences}
	if !slices.Contains(status.User.Groups, user.AllAuthenticated) {
		status.User.Groups = append(slices.Clip(status.User.Groups), user.AllAuthenticated)
	}
	return status
}

func textOf(errs ...error) string {
	if all := utilerrors.NewAggregate(errs); all != nil {
		return all.Error()
	}
	return ""
}
