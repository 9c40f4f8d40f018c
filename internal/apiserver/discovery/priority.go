package discovery

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// groupPriorities order the built-in groups. kubectl resolves an ambiguous name, such as "events", to the first.
var groupPriorities = map[string]int32{
	"": 18000, "apiregistration.k8s.io": 18000, "apps": 17800, "events.k8s.io": 17750,
	"authentication.k8s.io": 17700, "authorization.k8s.io": 17600, "autoscaling": 17500, "batch": 17400,
	"certificates.k8s.io": 17300, "networking.k8s.io": 17200, "policy": 17100, "rbac.authorization.k8s.io": 17000,
	"storage.k8s.io": 16800, "admissionregistration.k8s.io": 16700, "apiextensions.k8s.io": 16700,
	"scheduling.k8s.io": 16600, "coordination.k8s.io": 16500, "node.k8s.io": 16300, "discovery.k8s.io": 16200,
	"resource.k8s.io": 16200, "flowcontrol.apiserver.k8s.io": 16100, "metrics.k8s.io": 100,
}

var versionPriorities = map[schema.GroupVersion]int32{
	{Version: "v1"}:                                        1,
	{Group: "autoscaling", Version: "v2"}:                  30,
	{Group: "flowcontrol.apiserver.k8s.io", Version: "v1"}: 21,
}

// Priority gives the priorities of a kind's group and version, as its APIService states them.
func Priority(kind *kinds.Kind) (group, version int32) {
	if kind.Custom != nil {
		return 1000, 100
	}
	name := kind.GroupVersion
	version, special := versionPriorities[name]
	switch {
	case special:
	case strings.Contains(name.Version, "alpha"):
		version = 1
	case strings.Contains(name.Version, "beta"):
		version = 9
	default:
		version = 15
	}
	return groupPriorities[name.Group], version
}
