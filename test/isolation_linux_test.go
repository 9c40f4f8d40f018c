package test

import (
	"maps"
	"os"
	"slices"
	"testing"

	"k8s.io/utils/cpuset"

	"github.com/pinnace-k8s/pinnace/internal/agent/pinning"
)

// TestIsolation covers cgroups, user namespaces and the security context, as TestNode does the rest. A script finds
// the last CPU that it may use in $LAST, and the list of the others in $OTHERS.
func TestIsolation(t *testing.T) {
	topology, err := pinning.ReadTopology(os.DirFS("/"), 0)
	check(t, err)
	cpus := slices.Sorted(maps.Keys(topology.CPUs))
	last := len(cpus) - 1
	runNodeScripts(t, "testdata/isolation", "LAST="+cpuset.New(cpus[last]).String(), "OTHERS="+cpuset.New(cpus[:last]...).String())
}
