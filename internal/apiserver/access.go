package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/auth"
)

func (s *server) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response, ok, err := s.Authenticator.AuthenticateRequest(r)
		if err != nil || !ok {
			s.Log.Debug("cannot authenticate", "path", r.URL.Path, "error", err)
			respond.Error(w, r, apierrors.NewUnauthorized("Unauthorized"))
			return
		}
		r.Header.Del("Authorization") // it must not reach a proxied server
		next.ServeHTTP(w, r.WithContext(request.WithUser(r.Context(), response.User)))
	})
}

func (s *server) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		attributes, info := attributesOf(r), infoOf(r)
		if s.Release.Enabled("AuthorizeWithSelectors") {
			auth.SetSelectors(&attributes, info.FieldSelector, info.LabelSelector)
		}
		if err := s.allow(r.Context(), attributes); err != nil {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			respond.Error(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func attributesOf(r *http.Request) authorizer.AttributesRecord {
	info := infoOf(r)
	user, _ := request.UserFrom(r.Context())
	return authorizer.AttributesRecord{
		User: user, Verb: info.Verb, Path: info.Path, ResourceRequest: info.IsResourceRequest,
		APIGroup: info.APIGroup, APIVersion: info.APIVersion, Resource: info.Resource, Subresource: info.Subresource,
		Namespace: info.Namespace, Name: info.Name,
	}
}

func (s *server) allow(ctx context.Context, a authorizer.Attributes) error {
	decision, reason, err := s.Authorizer.Authorize(ctx, a)
	if decision == authorizer.DecisionAllow {
		return nil
	}
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	message := describeRefusal(a)
	if reason != "" {
		message += ": " + reason
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: a.GetAPIGroup(), Resource: a.GetResource()}, a.GetName(), errors.New(message))
}

func describeRefusal(a authorizer.Attributes) string {
	who := fmt.Sprintf("User %q cannot %s", a.GetUser().GetName(), a.GetVerb())
	if !a.IsResourceRequest() {
		return fmt.Sprintf("%s path %q", who, a.GetPath())
	}
	resource, scope := a.GetResource(), "at the cluster scope"
	if a.GetSubresource() != "" {
		resource += "/" + a.GetSubresource()
	}
	if a.GetNamespace() != "" {
		scope = fmt.Sprintf("in the namespace %q", a.GetNamespace())
	}
	return fmt.Sprintf("%s resource %q in API group %q %s", who, resource, a.GetAPIGroup(), scope)
}
