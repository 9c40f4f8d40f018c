package apiserver

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

func (s *server) route(w http.ResponseWriter, r *http.Request) {
	info := infoOf(r)
	if info.IsResourceRequest {
		s.routeResource(w, r, info)
		return
	}
	first, rest, _ := strings.Cut(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case first == "":
		respond.JSON(w, r, http.StatusOK, metav1.RootPaths{Paths: s.paths()})
	case first == "api" || first == "apis":
		s.Discovery.ServeHTTP(w, r)
	case slices.Contains(healthRoutes, first):
		s.serveHealth(w, r, first, rest)
	case first == "version" && rest == "":
		respond.JSON(w, r, http.StatusOK, s.Release.Info())
	case s.Routes[r.URL.Path] != nil:
		s.Routes[r.URL.Path].ServeHTTP(w, r)
	case s.Routes["/"+first+"/"] != nil:
		s.Routes["/"+first+"/"].ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (s *server) paths() []string {
	paths := append(s.Discovery.Paths(), "/healthz", "/livez", "/readyz", "/version")
	paths = slices.DeleteFunc(slices.AppendSeq(paths, maps.Keys(s.Routes)), func(path string) bool { return path == "/debug/" }) // unlisted in Kubernetes too
	return slices.Sorted(slices.Values(paths))
}

func (s *server) routeResource(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) {
	kind, computed := s.kindAt(schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource})
	if kind == nil {
		s.notServed(w, r, info)
		return
	}
	c := &call{server: s, w: w, r: r, verb: info.Verb, computed: computed, format: format{mediaType: mediaJSON}}
	err := c.locate(kind, info)
	if err == nil {
		if kind.Deprecation != "" {
			warning.AddWarning(r.Context(), "", kind.Deprecation)
		}
		if slices.ContainsFunc(kind.Streams, func(stream kinds.Stream) bool { return stream.Name == info.Subresource }) {
			err = c.stream(info)
		} else {
			err = c.serve(info)
		}
	}
	if err != nil {
		c.fail(err)
	}
}

// notServed answers with a Status inside a built-in group, and in plain text elsewhere, as Kubernetes does.
func (s *server) notServed(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) {
	if slices.ContainsFunc(s.Registry.Catalog().Kinds(), func(kind *kinds.Kind) bool {
		return kind.Custom == nil && kind.GroupVersion.Group == info.APIGroup
	}) {
		respond.Error(w, r, respond.NoSuchRoute())
		return
	}
	http.NotFound(w, r)
}

// call is one request for a resource.
type call struct {
	*server
	w        http.ResponseWriter
	r        *http.Request
	verb     string
	target   registry.Target
	format   format
	computed *Computed // nil for a kind of the catalog
}

// locate finds the target, and refuses a path whose scope does not fit the kind.
func (c *call) locate(kind *kinds.Kind, info *request.RequestInfo) error {
	c.target = registry.Target{Kind: kind, Namespace: info.Namespace, Subresource: info.Subresource}
	if len(info.Parts) > 1 {
		c.target.Name = info.Parts[1] // info.Name may come from a field selector
	}
	if kind.GroupResource() == (schema.GroupResource{Resource: "namespaces"}) && c.target.Namespace == c.target.Name {
		c.target.Namespace = ""
	}
	if !kind.Namespaced && c.target.Namespace != "" || kind.Namespaced && c.target.Namespace == "" && c.target.Name != "" {
		return respond.NoSuchRoute()
	}
	return nil
}

func (c *call) stream(info *request.RequestInfo) error {
	handler := c.Streams[info.Resource+"/"+info.Subresource]
	if handler == nil {
		return notImplemented(info.Resource + "/" + info.Subresource)
	}
	path := strings.Join(info.Parts[3:], "/")
	if path != "" && info.Subresource != "proxy" {
		return respond.NoSuchRoute()
	}
	return handler(c.w, c.r, c.target, path)
}

func (c *call) serve(info *request.RequestInfo) error {
	t := c.target
	if t.BodyKind() == nil || len(info.Parts) > 3 {
		return respond.NoSuchRoute()
	}
	ofCollection := c.verb == "list" || c.verb == "deletecollection" || c.verb == "create" && t.Subresource == ""
	acrossNamespaces := t.Kind.Namespaced && t.Namespace == ""
	if !t.Supports(c.verb) || c.r.Method == http.MethodHead || c.verb != "watch" && (ofCollection != (t.Name == "") || acrossNamespaces && c.verb != "list") {
		return respond.NoSuchMethod()
	}
	format, err := negotiate(c.r, t, c.verb)
	if err != nil {
		return err
	}
	if c.format = format; c.computed != nil {
		return c.readComputed()
	}
	switch c.verb {
	case "get":
		return c.get()
	case "list":
		return c.list()
	case "watch":
		return c.watch()
	case "create":
		return c.create()
	case "update":
		return c.update()
	case "patch":
		return c.patch()
	case "delete":
		return c.delete()
	default:
		return c.deleteCollection()
	}
}

func notImplemented(what string) error {
	return failure(http.StatusNotImplemented, "NotImplemented", what+" is not supported by this version of Pinnace")
}
