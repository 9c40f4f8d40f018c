package controllers

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

// checkHealth marks the unhealthy machines. Their owners replace them.
func (p *pass) checkHealth(check *clusterv1.MachineHealthCheck) error {
	if deleting(check) || deleting(p.cluster) {
		return nil
	}
	addOwner(check, p.inCluster())
	targets := where(selectedBy(check.Spec.Selector, p.machines), func(m *clusterv1.Machine) bool {
		return !annotated(m, clusterv1.MachineSkipRemediationAnnotation) && !p.paused(m)
	})
	faults, healthy := map[*clusterv1.Machine]obstacle{}, 0
	check.Status.Targets = nil
	for _, m := range targets {
		fault, err := p.diagnose(check.Spec.Checks, m)
		if err != nil {
			return err
		}
		if fault != (obstacle{}) {
			faults[m] = fault
		} else if m.Status.NodeRef.IsDefined() && !deleting(m) {
			healthy++
		}
		check.Status.Targets = append(check.Status.Targets, m.Name)
	}
	slices.Sort(check.Status.Targets)
	room, allowed := roomToRemediate(check.Spec.Remediation.TriggerIf, len(targets), len(targets)-healthy)
	for _, m := range living(targets) {
		p.markHealth(m, faults[m], allowed)
	}
	var tooMany obstacle
	if !allowed {
		tooMany = obstacle{"TooManyUnhealthy", fmt.Sprintf("%d of %d machines are not healthy, which spec.remediation.triggerIf does not cover", len(targets)-healthy, len(targets))}
	}
	p.unless(check, clusterv1.MachineHealthCheckRemediationAllowedCondition, "RemediationAllowed", tooMany)
	check.SetV1Beta1Conditions(inOldForm(check, "RemediationAllowed", "RemediationAllowed"))
	check.Status.ExpectedMachines, check.Status.CurrentHealthy, check.Status.RemediationsAllowed = new(size(targets)), new(int32(healthy)), new(int32(room))
	check.Status.ObservedGeneration = check.Generation
	return nil
}

// markHealth lets a fault that any check finds in this pass stand.
func (p *pass) markHealth(m *clusterv1.Machine, fault obstacle, remediate bool) {
	if p.unhealthy[m] {
		return
	}
	p.warnOnce(m, clusterv1.MachineHealthCheckSucceededCondition, fault)
	p.unless(m, clusterv1.MachineHealthCheckSucceededCondition, "HealthCheckSucceeded", fault)
	if p.unhealthy[m] = fault != (obstacle{}); p.unhealthy[m] && remediate {
		p.set(m, clusterv1.MachineOwnerRemediatedCondition, false, "WaitingForRemediation", "")
	} else {
		meta.RemoveStatusCondition(&m.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
	}
}

func (p *pass) diagnose(checks clusterv1.MachineHealthCheckChecks, m *clusterv1.Machine) (obstacle, error) {
	if annotated(m, clusterv1.RemediateMachineAnnotation) {
		return obstacle{"HasRemediateAnnotation", "The machine has the annotation " + clusterv1.RemediateMachineAnnotation}, nil
	}
	if !m.Status.NodeRef.IsDefined() {
		return p.diagnoseStart(checks, m), nil
	}
	for _, bad := range checks.UnhealthyMachineConditions {
		if c := api.Condition(m, bad.Type); c.Status == bad.Status && p.due(c.LastTransitionTime, valueOf(bad.TimeoutSeconds)) {
			return obstacle{"UnhealthyMachine", fmt.Sprintf("The machine's condition %s is %s", bad.Type, bad.Status)}, nil
		}
	}
	node, err := p.nodeOf(m)
	if err != nil || p.workload == nil {
		return obstacle{}, err
	} else if node == nil {
		return obstacle{"NodeDeleted", "Node " + m.Status.NodeRef.Name + " has been deleted"}, nil
	}
	for _, bad := range checks.UnhealthyNodeConditions {
		if c := nodeCondition(node, bad.Type); c.Status == bad.Status && p.due(c.LastTransitionTime, valueOf(bad.TimeoutSeconds)) {
			return obstacle{"UnhealthyNode", fmt.Sprintf("The node's condition %s is %s", bad.Type, bad.Status)}, nil
		}
	}
	return obstacle{}, nil
}

// diagnoseStart counts from when the machine could begin to join.
func (p *pass) diagnoseStart(checks clusterv1.MachineHealthCheckChecks, m *clusterv1.Machine) obstacle {
	since := api.Condition(m, clusterv1.BootstrapConfigReadyCondition)
	if since.Status == metav1.ConditionTrue && (p.workload != nil || !p.initialized()) && p.expired(since.LastTransitionTime, checks.NodeStartupTimeoutSeconds) {
		return obstacle{"NodeStartupTimeout", fmt.Sprintf("No Node has joined within %d seconds", *checks.NodeStartupTimeoutSeconds)}
	}
	return obstacle{}
}

// roomToRemediate also returns how many more machines may fail.
func roomToRemediate(trigger clusterv1.MachineHealthCheckRemediationTriggerIf, total, unhealthy int) (room int, allowed bool) {
	least, most := 0, total
	if trigger.UnhealthyInRange != "" {
		_, _ = fmt.Sscanf(trigger.UnhealthyInRange, "[%d-%d]", &least, &most) // the schema has checked it
	} else if trigger.UnhealthyLessThanOrEqualTo != nil {
		most = int(share(trigger.UnhealthyLessThanOrEqualTo, int32(total), false))
	}
	return max(0, most-unhealthy), least <= unhealthy && unhealthy <= most
}

// share resolves a number or a percentage. Nil means zero.
func share(amount *intstr.IntOrString, of int32, roundUp bool) int32 {
	value, _ := intstr.GetScaledValueFromIntOrPercent(amount, int(of), roundUp) // validation has refused what is neither
	return int32(value)
}
