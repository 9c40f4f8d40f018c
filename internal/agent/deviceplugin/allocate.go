package deviceplugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
)

// Concerns reports whether a pod asks for a plugin's resource.
func (m *Manager) Concerns(pod *corev1.Pod) bool { return len(m.poolsFor(pod)) > 0 }

func (m *Manager) poolsFor(pod *corev1.Pod) map[corev1.ResourceName]*pool {
	m.mu.Lock()
	defer m.mu.Unlock()
	wanted := maps.Clone(m.pools)
	maps.DeleteFunc(wanted, func(name corev1.ResourceName, _ *pool) bool {
		return !slices.ContainsFunc(lifecycle.Members(pod), func(member lifecycle.Member) bool { return limitOf(member, name) > 0 })
	})
	return wanted
}

func limitOf(member lifecycle.Member, name corev1.ResourceName) int {
	limit := member.Resources.Limits[name]
	return int(limit.Value())
}

// Allocate grants devices to those of a pod's containers that have yet to get theirs.
func (m *Manager) Allocate(ctx context.Context, pod *corev1.Pod) error {
	for name, p := range m.poolsFor(pod) {
		select {
		case p.turn <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		err := m.allocateResource(ctx, pod, name)
		<-p.turn
		if err != nil {
			return err
		}
	}
	return nil
}

// allocateResource passes the devices of an init container on to those that run after it, as the scheduler assumes.
func (m *Manager) allocateResource(ctx context.Context, pod *corev1.Pod, name corev1.ResourceName) error {
	var reusable []string
	for _, member := range lifecycle.Members(pod) {
		count := limitOf(member, name)
		if count == 0 {
			continue
		}
		g := grant{Pod: pod.UID, Container: member.Name, Resource: name}
		granted := m.grantsWhere(func(other grant) bool {
			return other.Pod == g.Pod && other.Container == g.Container && other.Resource == name
		})
		if len(granted) > 0 {
			g = granted[0]
		} else if err := m.grant(ctx, &g, count, reusable[:min(count, len(reusable))]); err != nil {
			return err
		}
		if reusable = without(reusable, g.IDs); member.Role == lifecycle.Init {
			reusable = append(reusable, g.IDs...)
		}
	}
	return nil
}

func without(ids, others []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(others, id) })
}

// offer returns a resource's plugin and its free devices. A caller that finds them wanting is told of the next change.
func (m *Manager) offer(name corev1.ResourceName) (plugin *endpoint, free []string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waited = true
	p := m.pools[name]
	if p == nil || p.plugin == nil {
		return nil, nil, fmt.Errorf("the device plugin for %s is not running", name)
	}
	free = p.usable()
	for _, g := range m.grants {
		if g.Resource == name {
			free = without(free, g.IDs)
		}
	}
	return p.plugin, free, nil
}

func (m *Manager) grant(ctx context.Context, g *grant, count int, reused []string) error {
	plugin, free, err := m.offer(g.Resource)
	if err != nil {
		return err
	}
	if available := len(reused) + len(free); available < count {
		return fmt.Errorf("requested number of devices unavailable for %s. Requested: %d, Available: %d", g.Resource, count, available)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if g.IDs, err = choose(ctx, plugin, count, reused, free); err != nil {
		return err
	}
	response, err := plugin.Allocate(ctx, &api.AllocateRequest{ContainerRequests: []*api.ContainerAllocateRequest{{DevicesIds: g.IDs}}})
	if err != nil {
		return err
	}
	if len(response.ContainerResponses) == 0 {
		return errors.New("no containers return in allocation response")
	}
	g.Answer, g.PreStart = response.ContainerResponses[0], plugin.options.PreStartRequired
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.save(append(slices.Clone(m.grants), *g))
}

// choose takes the reused devices, then the free ones that the plugin prefers, and then any.
func choose(ctx context.Context, plugin *endpoint, count int, reused, free []string) ([]string, error) {
	chosen := slices.Clone(reused)
	if plugin.options.GetPreferredAllocationAvailable && len(chosen) < count {
		response, err := plugin.GetPreferredAllocation(ctx, &api.PreferredAllocationRequest{ContainerRequests: []*api.ContainerPreferredAllocationRequest{
			{AvailableDeviceIDs: slices.Concat(reused, free), MustIncludeDeviceIDs: reused, AllocationSize: int32(count)},
		}})
		if err != nil {
			return nil, fmt.Errorf("device plugin GetPreferredAllocation rpc failed with err: %w", err)
		}
		for _, preference := range response.ContainerResponses {
			for _, id := range preference.DeviceIDs {
				if slices.Contains(free, id) && !slices.Contains(chosen, id) {
					chosen = append(chosen, id)
				}
			}
		}
	}
	return append(chosen, without(free, chosen)...)[:count], nil
}
