// Package pinning is the kubelet's static CPU manager and Static memory manager. It gives the containers of Guaranteed
// pods CPUs of their own, and memory on particular NUMA nodes.
package pinning

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
)

// maxNUMANodes bounds the search, which tries every combination of them.
const maxNUMANodes = 16

// A Policy says what there is to give out.
type Policy struct {
	topology Topology
	// exclusive are the CPUs that a container may have to itself.
	exclusive           cpuset.CPUSet
	pinsCPUs, fullCores bool
	// memory is nil unless memory is pinned.
	memory shares
}

// NewPolicy checks the settings against the machine.
func NewPolicy(settings *nodeconfig.Settings, topology Topology) (Policy, error) {
	p := Policy{topology: topology, pinsCPUs: settings.PinsCPUs(), fullCores: settings.WantsFullCores()}
	if p.pinsCPUs {
		all, reserved := topology.all(), settings.ReservedCPUs()
		count := settings.Reserved(corev1.ResourceCPU).Value()
		if !reserved.IsSubsetOf(all) || count > int64(all.Size()) {
			return p, fmt.Errorf("this node has only the CPUs %s: reserve no others in reservedSystemCPUs, kubeReserved and systemReserved", all)
		}
		if reserved.IsEmpty() {
			reserved = topology.pick(all, int(count))
		}
		p.exclusive = all.Difference(reserved)
	}
	if !settings.PinsMemory() {
		return p, nil
	}
	if p.memory = maps.Clone(topology.Memory); len(p.memory) > maxNUMANodes {
		return p, fmt.Errorf("memoryManagerPolicy Static handles up to %d NUMA nodes, and this machine has %d: set it to None", maxNUMANodes, len(p.memory))
	}
	var total, capacity int64
	for _, bytes := range p.memory {
		capacity += bytes
	}
	for _, reservation := range settings.ReservedMemory {
		node, bytes := int(reservation.NumaNode), reservation.Limits.Memory().Value()
		if p.memory[node] < bytes {
			return p, fmt.Errorf("reservedMemory: NUMA node %d has only %d bytes; this machine's nodes are %v", node, p.memory[node], p.memory.nodes())
		}
		p.memory[node], total = p.memory[node]-bytes, total+bytes
	}
	if want := settings.Reserved(corev1.ResourceMemory).Value() + settings.HeldBack(nodeconfig.MemoryAvailable, capacity); total != want {
		return p, fmt.Errorf("reservedMemory adds up to %d bytes: it must be the %d of kubeReserved, systemReserved and evictionHard together", total, want)
	}
	return p, nil
}

// A holding is what one pod has.
type holding struct {
	Containers map[string]pin
	// Memory is the most that its containers have at one time.
	Memory shares
}

type pin struct {
	CPUs   []int
	Memory shares
}

func (h holding) cpus() cpuset.CPUSet {
	all := cpuset.New()
	for _, pinned := range h.Containers {
		all = all.Union(cpuset.New(pinned.CPUs...))
	}
	return all
}

// allows is false for a holding from other settings or another machine.
func (p Policy) allows(h holding) bool {
	for node, bytes := range h.Memory {
		if capacity, known := p.memory[node]; !known || bytes > capacity {
			return false
		}
	}
	return h.cpus().IsSubsetOf(p.exclusive) && (len(h.Memory) > 0) == (p.memory != nil)
}

// place decides what a Guaranteed pod gets beside the others. An init container's share goes to those after it.
func (p Policy) place(pod *corev1.Pod, others map[string]holding) (holding, error) {
	free, used := p.exclusive, shares{}
	var groups [][]int
	for _, other := range others {
		free, used = free.Difference(other.cpus()), used.plus(other.Memory)
		for _, pinned := range other.Containers {
			groups = append(groups, pinned.Memory.nodes())
		}
	}
	h := holding{Containers: map[string]pin{}, Memory: shares{}}
	reusable, lasting := cpuset.New(), shares{}
	for _, m := range lifecycle.Members(pod) {
		var cpus cpuset.CPUSet
		var memory shares
		var err error
		if millis := m.Resources.Requests.Cpu().MilliValue(); p.pinsCPUs && millis > 0 && millis%1000 == 0 {
			cpus, err = p.chooseCPUs(int(millis/1000), free, reusable)
		}
		if bytes := m.Resources.Requests.Memory().Value(); err == nil && p.memory != nil && bytes > 0 {
			memory, err = p.chooseMemory(bytes, used.plus(lasting), groups)
		}
		if err != nil {
			return h, err
		}
		if cpus.IsEmpty() && memory == nil {
			continue
		}
		h.Containers[m.Name], free, groups = pin{cpus.List(), memory}, free.Difference(cpus), append(groups, memory.nodes())
		for node, bytes := range lasting.plus(memory) {
			h.Memory[node] = max(h.Memory[node], bytes)
		}
		if m.Role == lifecycle.Init {
			reusable = reusable.Union(cpus)
		} else {
			reusable, lasting = reusable.Difference(cpus), lasting.plus(memory)
		}
	}
	return h, nil
}
