// Package slicing spreads endpoints over EndpointSlices, and changes as few of them as it can: every node reads each
// change.
package slicing

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/controller/backends"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
)

// Group is endpoints that can share a slice.
type Group struct {
	Family    corev1.IPFamily
	Ports     []corev1.EndpointPort
	Endpoints []discoveryv1.Endpoint
}

// Groups sorts endpoints by family and ports.
type Groups map[string]*Group

func groupKey(family corev1.IPFamily, ports []corev1.EndpointPort) string {
	return string(family) + " " + backends.PortsKey(ports)
}

// Add adds endpoints to their group. A group without any gets one empty slice.
func (g Groups) Add(family corev1.IPFamily, ports []corev1.EndpointPort, endpoints ...discoveryv1.Endpoint) {
	key := groupKey(family, ports)
	if g[key] == nil {
		g[key] = &Group{Family: family, Ports: ports}
	}
	g[key].Endpoints = append(g[key].Endpoints, endpoints...)
}

// Wanted is what the slices of one Service should hold.
type Wanted struct {
	Owner       ownership.Owner
	Labels      map[string]string
	Annotations map[string]string
	Groups      Groups
	PerSlice    int
}

// Changes are the writes that lead to what is wanted. A slice without a name is new.
type Changes struct {
	Write  []*discoveryv1.EndpointSlice
	Delete []*discoveryv1.EndpointSlice
}

// Plan compares the existing slices with what is wanted.
func Plan(wanted Wanted, existing []*discoveryv1.EndpointSlice) Changes {
	var changes Changes
	byGroup := map[string][]*discoveryv1.EndpointSlice{}
	slices.SortFunc(existing, func(a, b *discoveryv1.EndpointSlice) int { return cmp.Compare(a.Name, b.Name) })
	for _, slice := range existing {
		key := groupKey(corev1.IPFamily(slice.AddressType), portsOf(slice))
		switch {
		case slice.DeletionTimestamp != nil:
		case wanted.Groups[key] == nil || !metav1.IsControlledBy(slice, wanted.Owner):
			changes.Delete = append(changes.Delete, slice)
		default:
			byGroup[key] = append(byGroup[key], slice)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted.Groups)) {
		changes.pack(wanted, wanted.Groups[key], byGroup[key])
	}
	changes.recycle(wanted.Owner)
	return changes
}

// bin is a slice that is being filled.
type bin struct {
	existing  *discoveryv1.EndpointSlice
	endpoints []discoveryv1.Endpoint
	changed   bool
}

func (c *Changes) pack(wanted Wanted, group *Group, existing []*discoveryv1.EndpointSlice) {
	bins, homeless := keepInPlace(wanted, group, existing)
	fill := func(b *bin) {
		n := min(len(homeless), max(wanted.PerSlice-len(b.endpoints), 0))
		b.endpoints, b.changed, homeless = append(b.endpoints, homeless[:n]...), true, homeless[n:]
	}
	for _, b := range bins {
		if b.changed {
			fill(b)
		}
	}
	for len(homeless) > 0 || len(bins) == 0 {
		// One write to a slice that takes all the rest, or else one new slice, beats topping up many.
		i := slices.IndexFunc(bins, func(b *bin) bool { return len(b.endpoints)+len(homeless) <= wanted.PerSlice })
		if i < 0 {
			i, bins = len(bins), append(bins, &bin{})
		}
		fill(bins[i])
	}
	for i, b := range bins {
		if len(b.endpoints) == 0 && (i > 0 || len(group.Endpoints) > 0) {
			c.Delete = append(c.Delete, b.existing)
		} else if b.changed {
			c.Write = append(c.Write, newSlice(wanted, group, b))
		}
	}
}

// keepInPlace leaves each endpoint in the slice that has it, and returns those that none has.
func keepInPlace(wanted Wanted, group *Group, existing []*discoveryv1.EndpointSlice) (bins []*bin, homeless []discoveryv1.Endpoint) {
	unplaced := make(map[identity]*discoveryv1.Endpoint, len(group.Endpoints))
	for i := range slices.Backward(group.Endpoints) {
		unplaced[identify(&group.Endpoints[i])] = &group.Endpoints[i]
	}
	for _, slice := range existing {
		b := &bin{existing: slice, changed: !maps.Equal(slice.Labels, wanted.Labels) || !sameAnnotations(slice.Annotations, wanted.Annotations)}
		for i := range slice.Endpoints {
			id := identify(&slice.Endpoints[i])
			endpoint := unplaced[id]
			b.changed = b.changed || endpoint == nil || !sameEndpoint(endpoint, &slice.Endpoints[i])
			if endpoint != nil {
				b.endpoints = append(b.endpoints, *endpoint)
				delete(unplaced, id)
			}
		}
		bins = append(bins, b)
	}
	for i := range group.Endpoints {
		if endpoint := &group.Endpoints[i]; unplaced[identify(endpoint)] == endpoint {
			homeless = append(homeless, *endpoint)
		}
	}
	return bins, homeless
}

// recycle turns a creation and a deletion into one update.
func (c *Changes) recycle(owner ownership.Owner) {
	for _, slice := range c.Write {
		i := slices.IndexFunc(c.Delete, func(old *discoveryv1.EndpointSlice) bool {
			return slice.Name == "" && old.AddressType == slice.AddressType && metav1.IsControlledBy(old, owner)
		})
		if i >= 0 {
			old := c.Delete[i].ObjectMeta
			old.Labels, old.Annotations = slice.Labels, slice.Annotations
			slice.ObjectMeta = old
			c.Delete = slices.Delete(c.Delete, i, i+1)
		}
	}
}
