package services

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// nearest keeps the ready endpoints that are meant for a node, or else for its zone, or else all.
func nearest(node, zone string, endpointSlices []*discoveryv1.EndpointSlice) []*discoveryv1.EndpointSlice {
	if own := hintedFor(discoveryv1.ForNode{Name: node}, endpointSlices, func(h discoveryv1.EndpointHints) []discoveryv1.ForNode { return h.ForNodes }); own != nil {
		return own
	}
	near := hintedFor(discoveryv1.ForZone{Name: zone}, endpointSlices, func(h discoveryv1.EndpointHints) []discoveryv1.ForZone { return h.ForZones })
	if zone == "" || near == nil {
		return endpointSlices
	}
	return near
}

// hintedFor keeps the ready endpoints that have a hint. It keeps none unless each of them has hints of that sort.
func hintedFor[Hint comparable](hint Hint, endpointSlices []*discoveryv1.EndpointSlice, hintsOf func(discoveryv1.EndpointHints) []Hint) []*discoveryv1.EndpointSlice {
	var narrowed []*discoveryv1.EndpointSlice
	for _, slice := range endpointSlices {
		near := &discoveryv1.EndpointSlice{Ports: slice.Ports}
		for _, endpoint := range slice.Endpoints {
			switch {
			case !ptr.Deref(endpoint.Conditions.Ready, true) || len(onlyIPv4(endpoint.Addresses...)) == 0:
			case endpoint.Hints == nil || len(hintsOf(*endpoint.Hints)) == 0:
				return nil
			case slices.Contains(hintsOf(*endpoint.Hints), hint):
				near.Endpoints = append(near.Endpoints, endpoint)
			}
		}
		if len(near.Endpoints) > 0 {
			narrowed = append(narrowed, near)
		}
	}
	return narrowed
}

func zoneOf(node *corev1.Node) string {
	if node == nil {
		return ""
	}
	return node.Labels[corev1.LabelTopologyZone]
}

// followZone plans every Service again when the node's zone changes.
func (p *proxy) followZone(ctx context.Context) error {
	return client.Nodes.On(p.Client).Subscribe(ctx, func(old, node *corev1.Node) {
		if node == nil || node.Name != p.Node.Name || zoneOf(old) == zoneOf(node) {
			return
		}
		services, _ := client.Services.On(p.Client).List(ctx, "") // It is read from memory.
		for _, service := range services {
			p.queue.Add(ownerOf(client.Services.Resource, service))
		}
	})
}
