package admission

import (
	"context"

	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pinnace-k8s/pinnace/internal/auth/rbac"
)

// newEscalationCheck is no plugin that a flag could turn off: without it, whoever may write a role may do anything.
func newEscalationCheck(config Config) k8sadmission.Interface {
	return plugin{validate: func(ctx context.Context, a k8sadmission.Attributes) error {
		if inProcess(ctx) {
			return nil
		}
		return rbac.Authorizer{Client: config.Client}.CheckEscalation(ctx, config.Authorizer, a)
	}}
}

// inProcess reports whether a write comes from one of the server's own components, which are not authorized.
func inProcess(ctx context.Context) bool {
	_, overHTTP := request.RequestInfoFrom(ctx)
	return !overHTTP
}
