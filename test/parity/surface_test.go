package parity

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// defaultCollections hold nothing but what a server starts with.
var defaultCollections = []string{
	"rbac.authorization.k8s.io/v1/clusterroles", "rbac.authorization.k8s.io/v1/clusterrolebindings",
	"rbac.authorization.k8s.io/v1/roles", "rbac.authorization.k8s.io/v1/rolebindings",
	"flowcontrol.apiserver.k8s.io/v1/flowschemas", "flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations",
	"networking.k8s.io/v1/servicecidrs",
}

// planSurface asks what a server offers before anything is written to it.
func planSurface(reference *server) *recording {
	set := plan(reference, nil, nil)
	set.Cases = append(set.Cases, &request{Verb: "resources"})
	for _, groupVersion := range reference.groupVersions() {
		set.Cases = append(set.Cases, &request{Verb: "schemas", Path: []any{groupVersion}})
	}
	for _, collection := range defaultCollections {
		set.Cases = append(set.Cases, &request{Verb: "defaults", Path: []any{collection}})
	}
	return set
}

func (s *server) groupVersions() []string {
	groupVersions := []string{"v1"}
	for _, group := range members(s.get("/apis"), "groups") {
		for _, version := range members(group, "versions") {
			groupVersions = append(groupVersions, version["groupVersion"].(string))
		}
	}
	return groupVersions
}

// resources gives each group's versions in order of preference, and all resources of each version.
func (s *server) resources() answer {
	found := answer{}
	for _, groupVersion := range s.groupVersions() {
		var names []string
		for _, resource := range members(s.get(groupVersionPath(groupVersion)), "resources") {
			names = append(names, resource["name"].(string))
		}
		group, version, _ := strings.Cut(groupVersion, "/")
		preferred, _ := found["versions of "+group].(string)
		found[groupVersion], found["versions of "+group] = slices.Sorted(slices.Values(names)), preferred+" "+version
	}
	return found
}

// schemas gives a digest of each OpenAPI definition of a group version, without its descriptions.
func (s *server) schemas(groupVersion string) answer {
	found := answer{}
	components := s.get("/openapi/v3" + groupVersionPath(groupVersion))["components"].(document)
	for name, definition := range components["schemas"].(document) {
		// The types that all groups share name every group version that exists, served or not.
		delete(definition.(document), "x-kubernetes-group-version-kind")
		found[name] = digest(withoutDescriptions(definition))
	}
	return found
}

func withoutDescriptions(node any) any {
	if fields, ok := node.(document); ok {
		maps.DeleteFunc(fields, func(key string, value any) bool {
			_, isText := withoutDescriptions(value).(string)
			return key == "description" && isText
		})
		if values, ok := fields["enum"].([]any); ok {
			fields["enum"] = slices.Compact(values) // Kubernetes 1.34 repeats some
		}
	}
	return node
}

// defaults gives a digest of each object in a collection, which may not be served.
func (s *server) defaults(collection string) answer {
	_, list := s.call(http.MethodGet, "/apis/"+collection, plainJSON, nil)
	found := answer{}
	for _, item := range members(list, "items") {
		meta := item["metadata"].(document)
		if item["aggregationRule"] != nil {
			delete(item, "rules") // a controller's work
		}
		found[fmt.Sprint(meta["namespace"], "/", meta["name"])] = digest([]any{
			meta["labels"], item["spec"], item["rules"], item["aggregationRule"], item["subjects"], item["roleRef"],
		})
	}
	return found
}

func digest(value any) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text(value)))) }
