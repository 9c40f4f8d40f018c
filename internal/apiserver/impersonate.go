package apiserver

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
)

// impersonate lets a caller act as the user that its Impersonate headers describe.
func (s *server) impersonate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wanted := takeImpersonation(r.Header)
		if wanted.Name == "" && wanted.UID == "" && len(wanted.Groups)+len(wanted.Extra) == 0 {
			next.ServeHTTP(w, r)
			return
		}
		if err := s.mayImpersonate(r.Context(), wanted); err != nil {
			respond.Error(w, r, err)
			return
		}
		addImpliedGroups(&wanted)
		next.ServeHTTP(w, r.WithContext(request.WithUser(r.Context(), &wanted)))
	})
}

// takeImpersonation removes the headers, which must not reach a proxied server.
func takeImpersonation(header http.Header) user.DefaultInfo {
	wanted := user.DefaultInfo{
		Name: header.Get(authenticationv1.ImpersonateUserHeader), UID: header.Get(authenticationv1.ImpersonateUIDHeader),
		Groups: header.Values(authenticationv1.ImpersonateGroupHeader),
	}
	for name, values := range header {
		if key, ok := strings.CutPrefix(name, authenticationv1.ImpersonateUserExtraHeaderPrefix); ok {
			key = strings.ToLower(key)
			if unescaped, err := url.PathUnescape(key); err == nil {
				key = unescaped
			}
			if wanted.Extra == nil {
				wanted.Extra = map[string][]string{}
			}
			wanted.Extra[key] = append(wanted.Extra[key], values...)
		}
		if strings.HasPrefix(name, "Impersonate-") {
			delete(header, name)
		}
	}
	return wanted
}

func (s *server) mayImpersonate(ctx context.Context, wanted user.DefaultInfo) error {
	if wanted.Name == "" {
		return apierrors.NewInternalError(errors.New("requested groups, extras or a UID without impersonating a user"))
	}
	parts := []authorizer.AttributesRecord{{Resource: "users", Name: wanted.Name}}
	if namespace, name, err := serviceaccount.SplitUsername(wanted.Name); err == nil {
		parts[0] = authorizer.AttributesRecord{Resource: "serviceaccounts", Namespace: namespace, Name: name}
	}
	for _, group := range wanted.Groups {
		parts = append(parts, authorizer.AttributesRecord{Resource: "groups", Name: group})
	}
	for key, values := range wanted.Extra {
		for _, value := range values {
			parts = append(parts, authorizer.AttributesRecord{APIGroup: authenticationv1.GroupName, APIVersion: "v1", Resource: "userextras", Subresource: key, Name: value})
		}
	}
	if wanted.UID != "" {
		parts = append(parts, authorizer.AttributesRecord{APIGroup: authenticationv1.GroupName, APIVersion: "v1", Resource: "uids", Name: wanted.UID})
	}
	caller, _ := request.UserFrom(ctx)
	for _, part := range parts {
		part.User, part.Verb, part.ResourceRequest = caller, "impersonate", true
		if err := s.allow(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

func addImpliedGroups(wanted *user.DefaultInfo) {
	if namespace, _, err := serviceaccount.SplitUsername(wanted.Name); err == nil && len(wanted.Groups) == 0 {
		wanted.Groups = serviceaccount.MakeGroupNames(namespace)
	}
	implied := user.AllAuthenticated
	if wanted.Name == user.Anonymous {
		implied = user.AllUnauthenticated
	}
	if !slices.Contains(wanted.Groups, implied) && !slices.Contains(wanted.Groups, user.AllUnauthenticated) {
		wanted.Groups = append(slices.Clip(wanted.Groups), implied)
	}
}
