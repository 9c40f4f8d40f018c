package controllers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

// tally counts a group of machines.
type tally struct {
	replicas, ready, available, upToDate int32
	versions                             []clusterv1.StatusVersion // the oldest first
}

func having(condition string, machines []*clusterv1.Machine) []*clusterv1.Machine {
	return where(machines, func(m *clusterv1.Machine) bool { return api.Holds(m, condition) })
}

func failing(condition string, machines []*clusterv1.Machine) []*clusterv1.Machine {
	return where(machines, func(m *clusterv1.Machine) bool { return api.Condition(m, condition).Status == metav1.ConditionFalse })
}

func size[T any](list []T) int32 { return int32(len(list)) }

func count(machines []*clusterv1.Machine) tally {
	t := tally{
		replicas: size(machines), ready: size(having(clusterv1.ReadyCondition, machines)),
		available: size(having(clusterv1.AvailableCondition, machines)), upToDate: size(having(clusterv1.MachineUpToDateCondition, machines)),
	}
	byVersion := map[string]int32{}
	for _, m := range machines {
		if m.Spec.Version != "" {
			byVersion[m.Spec.Version]++
		}
	}
	for name, replicas := range byVersion {
		t.versions = append(t.versions, clusterv1.StatusVersion{Version: name, Replicas: replicas})
	}
	slices.SortFunc(t.versions, func(a, b clusterv1.StatusVersion) int {
		return cmp.Or(cmp.Compare(parseVersion(a.Version).Minor(), parseVersion(b.Version).Minor()),
			cmp.Compare(parseVersion(a.Version).Patch(), parseVersion(b.Version).Patch()), cmp.Compare(a.Version, b.Version))
	})
	return t
}

// parseVersion gives 0.0 for what is no version.
func parseVersion(text string) *version.Version {
	if parsed, err := version.ParseGeneric(text); err == nil {
		return parsed
	}
	return version.MajorMinor(0, 0)
}

// minorOf turns "v1.32.3" into "1.32", which is all of a version that Pinnace tells apart.
func minorOf(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("%d.%d", parseVersion(text).Major(), parseVersion(text).Minor())
}

// describeGroup sets the conditions that all owners of machines have.
func (p *pass) describeGroup(owner api.Conditioned, wanted int32, machines []*clusterv1.Machine) {
	if deleting(owner) {
		wanted = 0
	}
	p.flag(owner, clusterv1.ScalingUpCondition, size(machines) < wanted, "")
	p.flag(owner, clusterv1.ScalingDownCondition, size(machines) > wanted, "")
	p.flag(owner, clusterv1.RollingOutCondition, len(failing(clusterv1.MachineUpToDateCondition, machines)) > 0, "")
	p.flag(owner, clusterv1.RemediatingCondition, len(failing(clusterv1.MachineOwnerRemediatedCondition, machines)) > 0, "")
	p.flag(owner, clusterv1.DeletingCondition, deleting(owner), "")
}

// describeMembers sets conditions such as MachinesReady, or WorkerMachinesReady for the prefix "Worker".
func (p *pass) describeMembers(owner api.Conditioned, prefix string, machines []*clusterv1.Machine) {
	for _, condition := range []string{clusterv1.ReadyCondition, clusterv1.MachineUpToDateCondition} {
		p.unless(owner, prefix+"Machines"+condition, condition, lagging(condition, machines))
	}
}

// lagging names the first few machines for which a condition is false.
func lagging(condition string, machines []*clusterv1.Machine) obstacle {
	const named = 3
	behind := failing(condition, machines)
	if len(behind) == 0 {
		return obstacle{}
	}
	var lines []string
	for _, m := range behind[:min(named, len(behind))] {
		first, _, _ := strings.Cut(strings.TrimPrefix(api.Condition(m, condition).Message, "* "), "\n")
		lines = append(lines, fmt.Sprintf("* Machine %s: %s", m.Name, first))
	}
	if len(behind) > named {
		lines = append(lines, fmt.Sprintf("* and %d more", len(behind)-named))
	}
	return obstacle{"Not" + condition, strings.Join(lines, "\n")}
}
