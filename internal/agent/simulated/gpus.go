package simulated

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
)

const (
	// GPUDriver is the name of the simulated GPUs' driver, and of their DeviceClass.
	GPUDriver = "gpu.sim.pinnace"

	maxGPUs        = 128 // as many as one slice holds
	maxModelLength = 64
)

// GPUs are some alike GPUs in each simulated node. Pods get them through claims of the DeviceClass "gpu.sim.pinnace".
type GPUs struct {
	// Count is how many a node has. Zero means one.
	Count int
	// Model is their attribute "model", such as "H100".
	Model string
	// Memory is their capacity "memory", such as "80Gi".
	Memory string
	// NUMANode is their attribute "numa".
	NUMANode int
	// Nodes names the nodes that have them, such as "sim-0". Empty means all.
	Nodes []string
}

func (g GPUs) check(nodes []string) error {
	memory, err := resource.ParseQuantity(g.Memory)
	switch {
	case g.Model == "" || len(g.Model) > maxModelLength:
		return fmt.Errorf("they need a model of up to %d bytes, such as H100", maxModelLength)
	case err != nil || memory.Sign() <= 0:
		return fmt.Errorf("the memory of model %s is %q: give an amount such as 80Gi", g.Model, g.Memory)
	case g.Count < 0 || g.Count > maxGPUs || g.NUMANode < 0:
		return fmt.Errorf("model %s has count %d and NUMA node %d: neither may be negative, nor the count above %d", g.Model, g.Count, g.NUMANode, maxGPUs)
	case len(nodes) == 0:
		return fmt.Errorf("model %s has no node to be in: ask for simulated nodes too", g.Model)
	}
	for _, name := range g.Nodes {
		if !slices.Contains(nodes, name) {
			return fmt.Errorf("there is no node %q: choose from %s to %s", name, nodes[0], nodes[len(nodes)-1])
		}
	}
	return nil
}

// devicesByNode leaves out the nodes without GPUs.
func devicesByNode(count int, groups []GPUs) (map[string][]v1beta1.Device, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	var nodes []string
	for i := range count {
		nodes = append(nodes, nodeName(i))
	}
	byNode := map[string][]v1beta1.Device{}
	for _, g := range groups {
		if err := g.check(nodes); err != nil {
			return nil, err
		}
		for _, node := range nodes {
			if len(g.Nodes) > 0 && !slices.Contains(g.Nodes, node) {
				continue
			}
			for range max(g.Count, 1) {
				byNode[node] = append(byNode[node], g.device(len(byNode[node])))
			}
			if len(byNode[node]) > maxGPUs {
				return nil, fmt.Errorf("node %s would have %d: give it at most %d", node, len(byNode[node]), maxGPUs)
			}
		}
	}
	return byNode, nil
}

func (g GPUs) device(index int) v1beta1.Device {
	return v1beta1.Device{Name: fmt.Sprint("gpu-", index), Basic: &v1beta1.BasicDevice{
		Attributes: map[v1beta1.QualifiedName]v1beta1.DeviceAttribute{
			"model": {StringValue: &g.Model}, "numa": {IntValue: new(int64(g.NUMANode))}, "index": {IntValue: new(int64(index))},
		},
		Capacity: map[v1beta1.QualifiedName]v1beta1.DeviceCapacity{"memory": {Value: resource.MustParse(g.Memory)}},
	}}
}

// claimCheck makes a site an agent.DeviceSite. With no driver to ask, a pod needs only its reservations.
type claimCheck struct{ node *agent.Facilities }

func (c claimCheck) NeedsDevices(pod *corev1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 && c.node.Release.Enabled("DynamicResourceAllocation")
}

func (c claimCheck) PrepareDevices(ctx context.Context, pod *corev1.Pod) *lifecycle.Event {
	_, err := podclaims.ReadReserved(ctx, pod, client.ResourceClaims.On(c.node.Client).GetLatest)
	return agent.FailedPreparation(err)
}

func (claimCheck) HoldsDevices() bool                              { return false }
func (claimCheck) ReleaseDevices(context.Context) *lifecycle.Event { return nil }
