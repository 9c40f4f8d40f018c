package oci

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

const mebi = 1 << 20

// weight returns a tier's share of CPU, and the one that it should have on this version of cgroups.
func (f *fixture) weight(tier, onV1, onV2 string) (got, want string) {
	n := f.Runtime.(*node)
	group := n.tierCgroup(n.recordedHomes()[0], tier)
	file, want := filepath.Join(group.Dirs["cpu"], "cpu.shares"), onV1
	if group.Unified {
		file, want = filepath.Join(group.Dirs[""], "cpu.weight"), onV2
	}
	content, err := os.ReadFile(file)
	must(f.t, err)
	return strings.TrimSpace(string(content)), want
}

func TestCgroupTiers(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		weighs := func(tier, onV1, onV2 string) {
			t.Helper()
			got, want := f.weight(tier, onV1, onV2)
			equal(t, "weight of tier "+tier, got, want)
		}
		must(t, f.Runtime.(runtime.Enforcer).LimitPods(runtime.Resources{CPURequestMillis: 4000, MemoryLimitBytes: 48 * mebi}))
		first := f.pod(podConfig{QOSClass: "Burstable", Resources: runtime.Resources{CPURequestMillis: 250}})
		second := f.pod(podConfig{QOSClass: "Burstable", Resources: runtime.Resources{CPURequestMillis: 750}})
		weighs(cgroup.GuaranteedTier, "4096", "157")
		weighs(cgroup.BestEffortTier, "2", "1")
		weighs(cgroup.BurstableTier, "1024", "39")
		equal(t, "over the limit of all pods", ending(f.awaitExit(f.start(f.pod(podConfig{QOSClass: "BestEffort"}), config{}, "alloc 64"))), "OOMKilled 137")

		must(t, f.UpdateSandbox(t.Context(), first.ID, runtime.Resources{CPURequestMillis: 2000}))
		must(t, f.Close())
		f.open()
		must(t, f.StopSandbox(t.Context(), second.ID))
		weighs(cgroup.BurstableTier, "2048", "79")
	})
}

func TestCgroupLimitsOnProcessesAndCPUs(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		var allowed unix.CPUSet
		must(t, unix.SchedGetaffinity(0, &allowed))
		if !allowed.IsSet(0) || !allowed.IsSet(1) {
			t.Skip("this test needs CPUs 0 and 1")
		}
		pod := f.pod(podConfig{Resources: runtime.Resources{PIDLimit: 100}})
		c := f.serving(pod, config{Resources: runtime.Resources{CPUs: "1", MemoryNodes: "0"}})
		contains(t, f.exec(c, "cat /proc/1/status"), "Cpus_allowed_list:\t1\n")
		must(t, f.UpdateContainer(t.Context(), c.ID, runtime.Resources{CPUs: "0"}))
		contains(t, f.exec(c, "cat /proc/1/status"), "Cpus_allowed_list:\t0\n")

		must(t, f.UpdateSandbox(t.Context(), pod.ID, runtime.Resources{PIDLimit: 1}))
		if result, err := f.Exec(t.Context(), c.ID, []string{runtimetest.App, "spawn exit"}); err == nil && result.ExitCode == 0 {
			t.Error("a pod with no processes to spare has started two")
		}
	})
}

func TestCgroupOOMKillsOneProcessOrAll(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		pod := f.pod(podConfig{})
		for _, single := range []bool{true, false} {
			c := f.serving(pod, config{Resources: runtime.Resources{MemoryLimitBytes: 32 * mebi}, SingleProcessOOMKill: single})
			result, err := f.Exec(t.Context(), c.ID, []string{runtimetest.App, "alloc 64"})
			must(t, err)
			equal(t, "the greedy process's exit code", result.ExitCode, 137)
			if single || !f.Runtime.(*node).home.Unified { // Cgroup v1 knows no other way.
				equal(t, "the rest", f.exec(c, "echo lives"), "lives\n")
			} else {
				equal(t, "the rest", ending(f.awaitExit(c)), "OOMKilled 137")
			}
		}
	})
}
