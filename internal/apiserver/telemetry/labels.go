// Package telemetry tells operators what a server is doing: metrics, traces, and the status and flag pages.
package telemetry

import (
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// countedPaths are the paths that get a label value of their own.
var countedPaths = []string{"/api", "/apis", "/flagz", "/healthz", "/livez", "/metrics", "/openapi/v2", "/openapi/v3", "/readyz", "/statusz", "/version"}

// route describes a request in label values. All come from a closed set, so that no client can make metrics grow.
type route struct {
	component, group, version, resource, subresource, scope, verb string
	kind                                                          *kinds.Kind // nil for a path that is no resource
}

func routeOf(r *http.Request, catalog *registry.Catalog) route {
	info, _ := request.RequestInfoFrom(r.Context())
	kind := catalog.ByResource(schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource})
	if kind == nil {
		unknown := route{verb: verbOf(r, info)}
		if slices.Contains(countedPaths, info.Path) {
			unknown.subresource = info.Path
		}
		return unknown
	}
	known := route{component: "apiserver", group: info.APIGroup, version: info.APIVersion, resource: info.Resource, scope: "cluster", verb: verbOf(r, info), kind: kind}
	if slices.ContainsFunc(kind.Streams, func(s kinds.Stream) bool { return s.Name == info.Subresource }) {
		known.subresource, known.verb = info.Subresource, "CONNECT"
	} else if (registry.Target{Kind: kind, Subresource: info.Subresource}).BodyKind() != nil {
		known.subresource = info.Subresource
	}
	if info.Name != "" || info.Verb == "create" {
		known.scope = "resource"
	} else if info.Namespace != "" {
		known.scope = "namespace"
	}
	return known
}

func verbOf(r *http.Request, info *request.RequestInfo) string {
	switch {
	case info.Verb == "list" || info.Verb == "watch":
		return strings.ToUpper(info.Verb)
	case r.Method == http.MethodPatch && strings.HasPrefix(r.Header.Get("Content-Type"), "application/apply-patch"):
		return "APPLY"
	case slices.Contains([]string{http.MethodDelete, http.MethodGet, http.MethodHead, http.MethodPatch, http.MethodPost, http.MethodPut}, r.Method):
		return r.Method
	}
	return "other"
}
