package discovery

import (
	"cmp"
	"slices"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Version is one served version of a group.
type Version struct {
	schema.GroupVersion
	GroupPriority, Priority int32
	Resources               []metav1.APIResource
	Stale                   bool // its server did not answer
}

// group is the versions of one group, the preferred one first.
type group []*Version

// arrange sorts the kinds' versions and the remote ones, which take precedence, into groups.
func arrange(local []*kinds.Kind, remote []Version) []group {
	versions := map[schema.GroupVersion]*Version{}
	for _, kind := range local {
		v := versions[kind.GroupVersion]
		if v == nil {
			v = &Version{GroupVersion: kind.GroupVersion}
			v.GroupPriority, v.Priority = Priority(kind)
			versions[kind.GroupVersion] = v
		}
		v.Resources = append(v.Resources, resourcesOf(kind)...)
	}
	for _, v := range versions {
		slices.SortFunc(v.Resources, func(a, b metav1.APIResource) int { return cmp.Compare(a.Name, b.Name) })
	}
	for _, v := range remote {
		versions[v.GroupVersion] = &v
	}
	byName := map[string]group{}
	for _, v := range versions {
		byName[v.Group] = append(byName[v.Group], v)
	}
	var groups []group
	for _, g := range byName {
		slices.SortFunc(g, func(a, b *Version) int {
			return cmp.Or(cmp.Compare(b.Priority, a.Priority), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
		})
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b group) int {
		return cmp.Or(cmp.Compare(b.priority(), a.priority()), cmp.Compare(a.name(), b.name()))
	})
	return groups
}

func (g group) name() string { return g[0].Group }

func (g group) priority() int32 {
	return slices.MaxFunc(g, func(a, b *Version) int { return cmp.Compare(a.GroupPriority, b.GroupPriority) }).GroupPriority
}

func (g group) plain() metav1.APIGroup {
	plain := metav1.APIGroup{Name: g.name()}
	for _, v := range g {
		plain.Versions = append(plain.Versions, metav1.GroupVersionForDiscovery{GroupVersion: v.String(), Version: v.Version})
	}
	plain.PreferredVersion = plain.Versions[0]
	return plain
}

func (g group) aggregated() apidiscoveryv2.APIGroupDiscovery {
	aggregated := apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: g.name()}}
	for _, v := range g {
		freshness := apidiscoveryv2.DiscoveryFreshnessCurrent
		if v.Stale {
			freshness = apidiscoveryv2.DiscoveryFreshnessStale
		}
		aggregated.Versions = append(aggregated.Versions, apidiscoveryv2.APIVersionDiscovery{Version: v.Version, Resources: Aggregate(v.Resources), Freshness: freshness})
	}
	return aggregated
}
