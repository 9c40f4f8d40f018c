package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

const cachedDecisions = 1024

// guard asks the API server who is calling, and whether they may.
type guard struct {
	Config
	authenticator authenticator.Request
	decisions     *cache.LRUExpireCache
}

func newGuard(config Config) (_ *guard, err error) {
	config.Client = config.Client.As(client.NodeIdentity(config.Node))
	g := &guard{Config: config, decisions: cache.NewLRUExpireCache(cachedDecisions)}
	g.authenticator, err = g.newAuthenticator()
	return g, err
}

func (g *guard) protect(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, known, err := g.authenticator.AuthenticateRequest(r)
		if err != nil || !known {
			g.Log.Debug("the node's API does not know a caller", "from", r.RemoteAddr, "error", err)
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, "Unauthorized")
			return
		}
		verb, subresources := verbOf(r.Method), g.subresourcesOf(r.URL.Path)
		for _, subresource := range subresources {
			switch allowed, err := g.allows(r.Context(), caller.User, verb, subresource); {
			case err != nil:
				g.Log.Warn("the node's API cannot check a caller's rights", "error", err)
				http.Error(w, fmt.Sprintf("Authorization error (user=%s, verb=%s, resource=nodes, subresource=%s)", caller.User.GetName(), verb, subresource), http.StatusInternalServerError)
				return
			case allowed:
				routes.ServeHTTP(w, r)
				return
			}
		}
		http.Error(w, fmt.Sprintf("Forbidden (user=%s, verb=%s, resource=nodes, subresource(s)=%v)", caller.User.GetName(), verb, subresources), http.StatusForbidden)
	})
}

func verbOf(method string) string {
	switch method {
	case http.MethodPost:
		return "create"
	case http.MethodPut:
		return "update"
	case http.MethodHead:
		return "get"
	}
	return strings.ToLower(method)
}

// subresourcesOf lists the subresources of the Node, any one of which opens a path.
func (g *guard) subresourcesOf(path string) []string {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	switch fine := g.Release.Enabled("KubeletFineGrainedAuthz"); {
	case first == "stats", first == "metrics", first == "checkpoint":
		return []string{first}
	case first == "logs":
		return []string{"log"}
	case fine && (first == "pods" || first == "healthz" || first == "configz"):
		return []string{first, "proxy"}
	case fine && first == "runningpods":
		return []string{"pods", "proxy"}
	}
	return []string{"proxy"}
}

func (g *guard) allows(ctx context.Context, caller user.Info, verb, subresource string) (bool, error) {
	settings := g.Settings.Authorization
	if settings.Mode == kubeletconfig.KubeletAuthorizationModeAlwaysAllow {
		return true, nil
	}
	question := authorizationv1.SubjectAccessReviewSpec{
		User: caller.GetName(), UID: caller.GetUID(), Groups: caller.GetGroups(), Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Version: "v1", Resource: "nodes", Subresource: subresource, Name: g.Node},
	}
	for key, values := range caller.GetExtra() {
		question.Extra[key] = values
	}
	key, err := json.Marshal(question)
	if err != nil {
		return false, err
	}
	if allowed, cached := g.decisions.Get(string(key)); cached {
		return allowed.(bool), nil
	}
	answer, err := client.SubjectAccessReviews.On(g.Client).Post(ctx, "", "", "", &authorizationv1.SubjectAccessReview{Spec: question})
	if err != nil {
		return false, err
	}
	review := answer.(*authorizationv1.SubjectAccessReview)
	life := settings.Webhook.CacheUnauthorizedTTL
	if review.Status.Allowed {
		life = settings.Webhook.CacheAuthorizedTTL
	}
	g.decisions.Add(string(key), review.Status.Allowed, life.Duration)
	return review.Status.Allowed, nil
}
