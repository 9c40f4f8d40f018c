package pinning

import (
	"fmt"
	"io/fs"
	"strings"

	"k8s.io/utils/cpuset"
)

// Topology is the part of the machine that Pinnace may use.
type Topology struct {
	CPUs map[int]CPU
	// Memory has the bytes of each NUMA node.
	Memory map[int]int64
}

// A CPU is one hardware thread.
type CPU struct {
	// Core is the lowest id among the threads of its core.
	Core int
	// Node is its NUMA node.
	Node int
}

// ReadTopology reads /proc and /sys below a root. A kernel without NUMA has one node, with all the memory.
func ReadTopology(root fs.FS, memory int64) (Topology, error) {
	list := func(file, prefix string) cpuset.CPUSet {
		ids, _ := cpuset.Parse(after(root, file, prefix)) // What cannot be read is empty.
		return ids
	}
	t := Topology{CPUs: map[int]CPU{}, Memory: map[int]int64{}}
	allowed := list("proc/self/status", "Cpus_allowed_list:").Intersection(list("sys/devices/system/cpu/online", ""))
	if allowed.IsEmpty() {
		return t, fmt.Errorf("cannot tell which CPUs this machine has: pinning needs /proc and /sys")
	}
	for _, id := range allowed.List() {
		siblings := list(fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", id), "")
		t.CPUs[id] = CPU{Core: siblings.Union(cpuset.New(id)).List()[0]}
	}
	for _, node := range list("proc/self/status", "Mems_allowed_list:").List() {
		folder := fmt.Sprintf("sys/devices/system/node/node%d/", node)
		var kibibytes int64
		if _, err := fmt.Sscan(after(root, folder+"meminfo", "MemTotal:"), &kibibytes); err == nil {
			t.Memory[node] = kibibytes << 10
		}
		for _, id := range list(folder+"cpulist", "").Intersection(allowed).List() {
			t.CPUs[id] = CPU{Core: t.CPUs[id].Core, Node: node}
		}
	}
	if len(t.Memory) == 0 {
		t.Memory[0] = memory
	}
	return t, nil
}

// after returns what follows a label on its line of a file.
func after(root fs.FS, file, label string) string {
	content, _ := fs.ReadFile(root, file)
	_, rest, _ := strings.Cut(string(content), label)
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(line)
}

func (t Topology) where(matches func(CPU) bool) cpuset.CPUSet {
	var ids []int
	for id, cpu := range t.CPUs {
		if matches(cpu) {
			ids = append(ids, id)
		}
	}
	return cpuset.New(ids...)
}

func (t Topology) all() cpuset.CPUSet { return t.where(func(CPU) bool { return true }) }

// coreOf returns all threads of a CPU's core.
func (t Topology) coreOf(id int) cpuset.CPUSet {
	return t.where(func(cpu CPU) bool { return cpu.Core == t.CPUs[id].Core })
}
