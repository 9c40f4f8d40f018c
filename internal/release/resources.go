package release

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Serves reports whether a built-in resource, or its subresource if one is named, is served.
func (r *Release) Serves(resource schema.GroupVersionResource, subresource string) bool {
	if !r.served[resource] {
		return false
	}
	return subresource == "" || r.routeIsOpen(resource.GroupResource().String()+"/"+subresource)
}

// Resources lists the resources for which Serves is true, in a fixed order.
func (r *Release) Resources() []schema.GroupVersionResource {
	return slices.SortedFunc(maps.Keys(r.served), func(a, b schema.GroupVersionResource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Resource, b.Resource))
	})
}

// Has reports whether the version has a resource, which --runtime-config or a gate may yet have to turn on.
func (r *Release) Has(resource schema.GroupVersionResource) bool {
	return r.version.resources[resource.GroupVersion().String()][resource.Resource] != ""
}

func (r *Release) routeIsOpen(route string) bool {
	return !slices.ContainsFunc(gatedRoutes, func(g gatedRoute) bool {
		return g.route == route && (!r.enabled[g.gate] || !r.AtLeast(g.since))
	})
}

// setResources applies --runtime-config, in which the most specific key wins. It needs the gates.
func (r *Release) setResources(options Options) error {
	config, err := r.version.parseRuntimeConfig(options.RuntimeConfig)
	if err != nil {
		return err
	}
	r.served = map[schema.GroupVersionResource]bool{}
	for name, resources := range r.version.resources {
		groupVersion := schema.FromAPIVersionAndKind(name, "").GroupVersion()
		maturity := maturityOf(groupVersion.Version)
		for resource, served := range resources {
			on := served == "on" || served == "extra" && !options.UpstreamDefaults && r.enabled[extraAPIsGate]
			for _, key := range []string{"api/all", "api/" + maturity, name, name + "/" + resource} {
				if value, set := config[key]; set {
					on = value
				}
			}
			if route := groupVersion.WithResource(resource); on && r.routeIsOpen(route.GroupResource().String()) {
				r.served[route] = true
			}
		}
	}
	if len(r.served) == 0 {
		return errors.New("--runtime-config turns every API off: turn some on again, as in api/all=false,v1=true")
	}
	return nil
}

func maturityOf(version string) string {
	for _, maturity := range []string{"alpha", "beta"} {
		if strings.Contains(version, maturity) {
			return maturity
		}
	}
	return "ga"
}

func (v *minorVersion) parseRuntimeConfig(given map[string]string) (map[string]bool, error) {
	config := map[string]bool{}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(given)) {
		on, err := strconv.ParseBool(cmp.Or(given[key], "true"))
		if err != nil {
			errs = append(errs, fmt.Errorf("--runtime-config: %s is set to %q: use true or false", key, given[key]))
			continue
		}
		name := canonicalKey(key)
		// Turning off what is not there is harmless, and common in flags that outlive an API.
		if !v.knowsKey(name) && (on || !v.knowsGroupOf(name)) {
			errs = append(errs, fmt.Errorf("--runtime-config: Kubernetes %s has no API %q: use GROUP/VERSION, "+
				"GROUP/VERSION/RESOURCE, v1, api/all, api/ga, api/beta or api/alpha", v, key))
		}
		config[name] = on
	}
	return config, errors.Join(errs...)
}

// canonicalKey gives one spelling to the core group, which may be written as v1, /v1 or api/v1.
func canonicalKey(key string) string {
	if key == "api/v1" || strings.HasPrefix(key, "api/v1/") {
		return strings.TrimPrefix(key, "api/")
	}
	return strings.TrimPrefix(key, "/")
}

func (v *minorVersion) knowsKey(key string) bool {
	if v.resources[key] != nil || slices.Contains([]string{"api/all", "api/ga", "api/beta", "api/alpha"}, key) {
		return true
	}
	slash := strings.LastIndex(key, "/")
	return slash > 0 && v.resources[key[:slash]][key[slash+1:]] != ""
}

func (v *minorVersion) knowsGroupOf(key string) bool {
	group, _, hasVersion := strings.Cut(key, "/")
	for name := range v.resources {
		if hasVersion && strings.HasPrefix(name, group+"/") {
			return true
		}
	}
	return false
}
