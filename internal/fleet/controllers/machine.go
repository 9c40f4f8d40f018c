package controllers

import (
	"cmp"
	"errors"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

func provisioned(m *clusterv1.Machine) bool {
	return valueOf(m.Status.Initialization.InfrastructureProvisioned)
}

func (p *pass) syncMachine(m *clusterv1.Machine) error {
	defer p.describeMachine(m)
	if deleting(m) {
		return p.deleteMachine(m)
	}
	if len(m.OwnerReferences) == 0 {
		addOwner(m, p.inCluster())
	}
	if err := p.hold(m, clusterv1.MachineFinalizer); err != nil {
		return err
	}
	p.flag(m, clusterv1.DeletingCondition, false, "")
	return errors.Join(p.followMachineInfrastructure(m), p.followNode(m), p.followBootstrap(m))
}

func (p *pass) followBootstrap(m *clusterv1.Machine) error {
	const condition = clusterv1.BootstrapConfigReadyCondition
	var waiting obstacle
	if ref := m.Spec.Bootstrap.ConfigRef; ref.IsDefined() {
		e, err := p.claim(ref, controlledBy(api.Machines, m))
		if err == nil && e.obj != nil && e.resource.GroupResource() == api.KubeadmConfigs.GroupResource() {
			if err = p.syncKubeadmConfig(e, m); err == nil {
				e, err = p.peek(ref)
			}
		}
		if err != nil {
			return p.reportTaken(m, condition, err)
		}
		waiting = e.readiness(clusterv1.ReadyCondition, "dataSecretCreated")
		if name := api.Text(e.obj, "status.dataSecretName"); name != "" && e.done("dataSecretCreated") && m.Spec.Bootstrap.DataSecretName == nil {
			m.Spec.Bootstrap.DataSecretName = &name
		}
	}
	if m.Spec.Bootstrap.DataSecretName != nil {
		m.Status.Initialization.BootstrapDataSecretCreated, waiting = new(true), obstacle{}
	}
	p.unless(m, condition, clusterv1.ReadyReason, waiting)
	return nil
}

func (p *pass) followMachineInfrastructure(m *clusterv1.Machine) error {
	e, err := p.claim(m.Spec.InfrastructureRef, controlledBy(api.Machines, m))
	if err != nil {
		return p.reportTaken(m, clusterv1.InfrastructureReadyCondition, err)
	}
	if id := api.Text(e.obj, "spec.providerID"); id != "" && e.done("provisioned") {
		m.Spec.ProviderID, m.Status.Initialization.InfrastructureProvisioned = id, new(true)
		m.Status.FailureDomain = cmp.Or(api.Text(e.obj, "status.failureDomain"), api.Text(e.obj, "spec.failureDomain"), m.Spec.FailureDomain)
		m.Status.Addresses = nil
		e.into("status.addresses", &m.Status.Addresses)
	}
	p.unless(m, clusterv1.InfrastructureReadyCondition, clusterv1.ReadyReason, e.readiness(clusterv1.ReadyCondition, "provisioned"))
	return nil
}

func (p *pass) describeMachine(m *clusterv1.Machine) {
	gates := []gate{
		{name: clusterv1.DeletingCondition, polarity: clusterv1.NegativePolarityCondition}, {name: clusterv1.BootstrapConfigReadyCondition},
		{name: clusterv1.InfrastructureReadyCondition}, {name: clusterv1.MachineNodeHealthyCondition},
	}
	if api.Condition(m, clusterv1.MachineHealthCheckSucceededCondition).Status != "" {
		gates = append(gates, gate{name: clusterv1.MachineHealthCheckSucceededCondition})
	}
	for _, g := range m.Spec.ReadinessGates {
		gates = append(gates, gate{g.ConditionType, g.Polarity})
	}
	p.summarize(m, clusterv1.ReadyCondition, gates...)
	ready := api.Condition(m, clusterv1.ReadyCondition)
	p.flag(m, clusterv1.AvailableCondition, api.Holds(m, ready.Type) && p.due(ready.LastTransitionTime, valueOf(m.Spec.MinReadySeconds)), "")
	m.SetV1Beta1Conditions(inOldForm(m, "Ready", "Ready", "BootstrapReady", "BootstrapConfigReady", "InfrastructureReady", "InfrastructureReady", "NodeHealthy", "NodeHealthy"))
	if phase := phaseOf(m); phase != m.Status.GetTypedPhase() {
		m.Status.SetTypedPhase(phase)
		m.Status.LastUpdated = p.now
	}
	m.Status.ObservedGeneration = m.Generation
}

func phaseOf(m *clusterv1.Machine) clusterv1.MachinePhase {
	switch {
	case deleting(m):
		return clusterv1.MachinePhaseDeleting
	case m.Status.NodeRef.IsDefined():
		return clusterv1.MachinePhaseRunning
	case provisioned(m):
		return clusterv1.MachinePhaseProvisioned
	case m.Spec.Bootstrap.DataSecretName != nil:
		return clusterv1.MachinePhaseProvisioning
	}
	return clusterv1.MachinePhasePending
}
