package auth

import (
	"context"
	"strings"
	"sync/atomic"

	rbacv1 "k8s.io/api/rbac/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pinnace-k8s/pinnace/internal/auth/rbac"
)

// link is one authorizer of a chain.
type link interface {
	authorizer.UnconditionalAuthorizer
	// Rules lists what the link allows a user. An error means that the list is incomplete.
	Rules(ctx context.Context, who user.Info, namespace string) ([]rbacv1.PolicyRule, error)
}

// Chain asks authorizers in order, and the first that allows or denies decides. It never refuses system:masters.
type Chain struct{ links atomic.Pointer[[]link] }

// Authorize reports the errors of those that it passed over only if none decides.
func (c *Chain) Authorize(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	for _, group := range a.GetUser().GetGroups() {
		if group == user.SystemPrivilegedGroup {
			return authorizer.DecisionAllow, "", nil
		}
	}
	var reasons []string
	var errs []error
	for _, l := range *c.links.Load() {
		decision, reason, err := l.Authorize(ctx, a)
		if decision != authorizer.DecisionNoOpinion {
			return decision, reason, err
		}
		if errs = append(errs, err); reason != "" {
			reasons = append(reasons, reason)
		}
	}
	return authorizer.DecisionNoOpinion, strings.Join(reasons, "\n"), utilerrors.NewAggregate(errs)
}

// always gives one answer to every request.
type always struct{ allow bool }

func (l always) Authorize(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
	if l.allow {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "Everything is forbidden.", nil
}

func (l always) Rules(context.Context, user.Info, string) ([]rbacv1.PolicyRule, error) {
	if l.allow {
		return rbac.Everything(), nil
	}
	return nil, nil
}

// AllowsAnyone reports whether AlwaysAllow is in the chain, under which anonymous callers must not be let in.
func (c *Chain) AllowsAnyone() bool {
	for _, l := range *c.links.Load() {
		if fixed, ok := l.(always); ok && fixed.allow {
			return true
		}
	}
	return false
}
