package pinning

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
)

// twoSockets has 8 cores of 2 threads, numbered n and n+8, and 4 GiB on each of two NUMA nodes.
func twoSockets(t *testing.T) Topology {
	files := fstest.MapFS{
		"proc/self/status":              {Data: []byte("Name:\tx\nCpus_allowed_list:\t0-63\nMems_allowed_list:\t0-1\n")},
		"sys/devices/system/cpu/online": {Data: []byte("0-15\n")},
	}
	for id := range 16 {
		files[fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", id)] = &fstest.MapFile{Data: fmt.Appendf(nil, "%d,%d\n", id%8, id%8+8)}
	}
	for node, cpus := range []string{"0-3,8-11", "4-7,12-15"} {
		folder := fmt.Sprintf("sys/devices/system/node/node%d/", node)
		files[folder+"cpulist"] = &fstest.MapFile{Data: []byte(cpus)}
		files[folder+"meminfo"] = &fstest.MapFile{Data: fmt.Appendf(nil, "Node %d MemTotal:  4194304 kB\n", node)}
	}
	topology, err := ReadTopology(files, 0)
	if err != nil {
		t.Fatal(err)
	}
	return topology
}

func open(t *testing.T, file, config string) (*Ledger, error) {
	var sources nodeconfig.Sources
	if err := yaml.Unmarshal([]byte(config), &sources.Overrides); err != nil {
		t.Fatal(err)
	}
	settings, err := nodeconfig.Load(sources)
	if err != nil {
		return nil, err
	}
	policy, err := NewPolicy(settings, twoSockets(t))
	if err != nil {
		return nil, err
	}
	return Open(file, policy)
}

// guaranteed makes a pod from containers such as "init:2:1Gi" and "app:500m:1Gi".
func guaranteed(name, containers string) *corev1.Pod {
	pod := &corev1.Pod{Status: corev1.PodStatus{QOSClass: corev1.PodQOSGuaranteed}}
	pod.UID = types.UID(name)
	for text := range strings.FieldsSeq(containers) {
		parts := strings.Split(text, ":")
		c := corev1.Container{Name: parts[0]}
		c.Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse(parts[1]), "memory": resource.MustParse(parts[2])}
		switch c.Name {
		case "sidecar":
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			fallthrough
		case "init":
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
		default:
			pod.Spec.Containers = append(pod.Spec.Containers, c)
		}
	}
	return pod
}

const (
	staticCPUs   = "cpuManagerPolicy: static\nkubeReserved: {cpu: 500m}\n"
	staticMemory = "memoryManagerPolicy: Static\nevictionHard: {memory.available: 1Gi}\nreservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]\n"
)

func TestAssignments(t *testing.T) {
	// A step admits a pod and wants the CPUs and nodes of its container "app", or else releases the pod.
	type step struct{ pod, containers, want string }
	for name, test := range map[string]struct {
		config string
		steps  []step
	}{
		"whole cores, in the tightest node": {staticCPUs, []step{
			{"a", "app:2:1Gi", "1,9/"},
			{"b", "app:1:1Gi", "8/"},
			{"c", "app:6:1Gi", "4-6,12-14/"},
			{"fraction", "app:1500m:1Gi", "0,2-3,7,10-11,15/"},
			{"d", "app:7:1Gi", "not enough cpus available to satisfy request: requested=7, available=6"},
			{pod: "b"},
			{"d", "app:7:1Gi", "2-3,7-8,10-11,15/"},
		}},
		"an init container's CPUs are used again, a sidecar's are not": {staticCPUs, []step{
			{"a", "init:15:1Gi app:15:1Gi", "1-15/"},
			{pod: "a"},
			{"b", "sidecar:1:1Gi app:15:1Gi", "not enough cpus available to satisfy request: requested=15, available=14"},
		}},
		"full cores only": {staticCPUs + `cpuManagerPolicyOptions: {full-pcpus-only: "true"}`, []step{
			{"a", "app:3:1Gi", "SMT Alignment Error: requested 3 cpus not multiple cpus per core = 2"},
			{"b", "app:14:1Gi", "1-7,9-15/"},
			{"c", "app:2:1Gi", "SMT Alignment Error: not enough free physical CPUs: available physical CPUs = 0, requested CPUs = 2, CPUs per core = 2"},
		}},
		"memory on the fewest nodes": {staticMemory, []step{
			{"a", "init:1:3Gi app:1:2Gi", "/0"},
			{"b", "app:1:1Gi", "/1"},
			{pod: "a"},
			{"wide", "app:1:5Gi", "[memorymanager] failed to get the default NUMA affinity, no NUMA nodes with enough memory is available"},
			{pod: "b"},
			{"wide", "app:1:5Gi", "/0-1"},
			{"c", "app:1:1Gi", "/0-1"},
		}},
	} {
		file := filepath.Join(t.TempDir(), "pins")
		for i, step := range test.steps {
			ledger, err := open(t, file, test.config) // Each step follows a restart.
			if err != nil {
				t.Fatal(err)
			}
			var got string
			if step.containers == "" {
				_, err = ledger.Release(types.UID(step.pod))
			} else if _, err = ledger.Assign(guaranteed(step.pod, step.containers), func(types.UID) bool { return true }); err == nil {
				cpus, nodes := ledger.Pins(types.UID(step.pod), "app")
				got = cpus + "/" + nodes
			}
			if err != nil {
				got = err.Error()
			}
			if got != step.want {
				t.Errorf("%s, step %d: got %q, want %q", name, i, got, step.want)
			}
		}
	}
}

func TestHoldingsLapse(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pins")
	ledger, err := open(t, file, staticCPUs)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"gone", "next"} {
		if _, err := ledger.Assign(guaranteed(name, "app:15:1Gi"), func(uid types.UID) bool { return uid != "gone" }); err != nil {
			t.Errorf("pod %s: %v", name, err)
		}
	}
	if ledger, err = open(t, file, "cpuManagerPolicy: static\nreservedSystemCPUs: 0-3"); err != nil {
		t.Fatal(err)
	}
	if cpus, _ := ledger.Pins("next", "app"); cpus != "0-15" {
		t.Errorf("a pod keeps CPUs that are now reserved: %s", cpus)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	damaged := filepath.Join(t.TempDir(), "pins")
	if err := os.WriteFile(damaged, []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	for config, want := range map[string]string{
		"cpuManagerPolicy: Static":                             "choose none or static",
		"cpuManagerPolicy: static":                             "must leave the other pods a CPU",
		"cpuManagerPolicy: static\nreservedSystemCPUs: \"16\"": "only the CPUs 0-15",
		staticCPUs + "cpuManagerPolicyOptions: {x: \"true\"}":  "the only option is full-pcpus-only",
		"memoryManagerPolicy: Static":                          "needs reservedMemory",
		staticMemory + "kubeReserved: {memory: 1Gi}":           "it must be the 2147483648",
		strings.Replace(staticMemory, "Node: 0", "Node: 2", 1): "this machine's nodes are [0 1]",
		"systemReserved: {gpu: \"1\"}":                         `cannot reserve "gpu"`,
		"kubeReserved: {cpu: some}":                            "must be an amount",
		"enforceNodeAllocatable: [pods, system-reserved]":      "must be [pods] or [none]",
		staticCPUs: "will be assigned anew",
	} {
		if _, err := open(t, damaged, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}
