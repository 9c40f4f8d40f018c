// Package discovery tells clients which groups, versions and resources are served, in the plain and the
// aggregated form.
package discovery

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/munnerz/goautoneg"
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

const aggregatedMediaType = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

// Handler serves /api and /apis, and the groups and versions below them.
type Handler struct {
	registry *registry.Registry

	mu      sync.Mutex
	remote  []Version
	added   []*kinds.Kind
	catalog *registry.Catalog // that groups was made from
	groups  []group
}

// NewHandler returns a handler that follows the registry's catalog.
func NewHandler(r *registry.Registry) *Handler { return &Handler{registry: r} }

// SetRemote replaces the versions that other servers provide.
func (h *Handler) SetRemote(versions []Version) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.remote, h.catalog = versions, nil
}

// Add lists a kind that is served here, although it is not in the catalog.
func (h *Handler) Add(kind *kinds.Kind) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.added, h.catalog = append(h.added, kind), nil
}

func (h *Handler) current() []group {
	h.mu.Lock()
	defer h.mu.Unlock()
	if catalog := h.registry.Catalog(); catalog != h.catalog {
		h.catalog, h.groups = catalog, arrange(slices.Concat(catalog.Kinds(), h.added), h.remote)
	}
	return h.groups
}

// Paths lists every path that the handler serves.
func (h *Handler) Paths() []string {
	paths := []string{"/apis"}
	for _, g := range h.current() {
		root := "/api"
		if g.name() != "" {
			root = "/apis/" + g.name()
		}
		paths = append(paths, root)
		for _, v := range g {
			paths = append(paths, root+"/"+v.Version)
		}
	}
	return paths
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		respond.Error(w, r, respond.NoSuchMethod())
		return
	}
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	core := parts[0] == "api"
	groups := slices.DeleteFunc(slices.Clone(h.current()), func(g group) bool { return (g.name() == "") != core })
	var document any
	switch {
	case len(parts) == 1 && wantsAggregated(r):
		serveAggregated(w, r, groups)
		return
	case len(parts) == 1:
		w.Header().Set("Vary", "Accept")
		document = root(r, core, groups)
	case core:
		document = find(groups, "", parts[1:])
	default:
		document = find(groups, parts[1], parts[2:])
	}
	if document == nil && len(parts) > 2 && find(groups, parts[1], nil) != nil {
		respond.Error(w, r, respond.NoSuchRoute())
		return
	}
	if document == nil {
		http.NotFound(w, r)
		return
	}
	respond.JSON(w, r, http.StatusOK, document)
}

func wantsAggregated(r *http.Request) bool {
	for _, clause := range goautoneg.ParseAccept(r.Header.Get("Accept")) {
		switch {
		case clause.Params["as"] == "":
			return false
		case clause.Params["as"] == "APIGroupDiscoveryList" && clause.Params["v"] == "v2" && clause.Type+"/"+clause.SubType == runtime.ContentTypeJSON:
			return true
		}
	}
	return false
}

func serveAggregated(w http.ResponseWriter, r *http.Request, groups []group) {
	list := apidiscoveryv2.APIGroupDiscoveryList{TypeMeta: metav1.TypeMeta{APIVersion: apidiscoveryv2.SchemeGroupVersion.String(), Kind: "APIGroupDiscoveryList"}}
	for _, g := range groups {
		list.Items = append(list.Items, g.aggregated())
	}
	data, err := json.Marshal(list)
	if err != nil {
		respond.Error(w, r, err)
		return
	}
	tag := fmt.Sprintf(`"%X"`, sha256.Sum256(data))
	w.Header().Set("ETag", tag)
	w.Header().Set("Vary", "Accept")
	w.Header().Set("Cache-Control", "public")
	if r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", aggregatedMediaType)
	respond.JSON(w, r, http.StatusOK, json.RawMessage(data))
}

func root(r *http.Request, core bool, groups []group) any {
	if core {
		address := r.Host
		if local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok {
			address = local.String()
		}
		return metav1.APIVersions{
			TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"},
			ServerAddressByClientCIDRs: []metav1.ServerAddressByClientCIDR{{ClientCIDR: "0.0.0.0/0", ServerAddress: address}},
		}
	}
	list := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	for _, g := range groups {
		list.Groups = append(list.Groups, g.plain())
	}
	return list
}

// find returns the document of a group, or of the version that rest names, or nil.
func find(groups []group, name string, rest []string) any {
	i := slices.IndexFunc(groups, func(g group) bool { return g.name() == name })
	if i < 0 {
		return nil
	}
	if len(rest) == 0 {
		plain := groups[i].plain()
		plain.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroup"}
		return plain
	}
	for _, v := range groups[i] {
		if v.Version == rest[0] && len(rest) == 1 {
			list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{Kind: "APIResourceList"}, GroupVersion: v.String(), APIResources: v.Resources}
			if name != "" {
				list.APIVersion = "v1"
			}
			return list
		}
	}
	return nil
}
