package apiserver

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// CatchUp is the outer filter of a server that is one of several. A request waits for all writes that were acknowledged
// before it came, so its credentials, roles, admission, kinds and objects are the same whichever server it reaches.
func CatchUp(objects *registry.Registry) Filter {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isAboutThisServer(r) {
				next.ServeHTTP(w, r)
				return
			}
			if err := objects.CatchUp(r.Context()); err != nil && !acceptsOldData(r) {
				respond.Error(w, r, err)
				return
			}
			if infoOf(r).Verb == "watch" { // silence would pass for "nothing has changed"
				ctx, cancel := context.WithCancel(r.Context())
				defer cancel()
				defer context.AfterFunc(objects.Contact(), cancel)()
				r = r.WithContext(ctx)
			}
			next.ServeHTTP(w, r)
		})
	}
}

func firstSegment(r *http.Request) string {
	first, _, _ := strings.Cut(strings.Trim(r.URL.Path, "/"), "/")
	return first
}

func isAboutThisServer(r *http.Request) bool {
	first := firstSegment(r)
	return slices.Contains(healthRoutes, first) || slices.Contains([]string{"version", "metrics", "statusz", "flagz"}, first)
}

// acceptsOldData is true of what Kubernetes answers from a cache.
func acceptsOldData(r *http.Request) bool {
	info := infoOf(r)
	if !info.IsResourceRequest {
		return info.Verb == "get" && slices.Contains([]string{"api", "apis", "openapi"}, firstSegment(r))
	}
	return (info.Verb == "get" || info.Verb == "list") && !IsLongRunning(info) && r.URL.Query().Get("resourceVersion") != ""
}
