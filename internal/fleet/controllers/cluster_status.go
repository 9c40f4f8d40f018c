package controllers

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

func (p *pass) describeCluster(c *clusterv1.Cluster) error {
	c.Status.ObservedGeneration = c.Generation
	switch {
	case deleting(c):
		c.Status.SetTypedPhase(clusterv1.ClusterPhaseDeleting)
	case valueOf(c.Status.Initialization.InfrastructureProvisioned) && c.Spec.ControlPlaneEndpoint.IsValid():
		c.Status.SetTypedPhase(clusterv1.ClusterPhaseProvisioned)
	default:
		c.Status.SetTypedPhase(clusterv1.ClusterPhaseProvisioning)
	}
	wanted, workers := p.describeWorkers(c), where(p.machines, isWorker)
	if !deleting(c) { // deleteCluster says more
		p.describeGroup(c, wanted+valueOf(valueOf(c.Status.ControlPlane).DesiredReplicas), p.machines)
	}
	p.describeMembers(c, "ControlPlane", where(p.machines, inControlPlane))
	p.describeMembers(c, "Worker", workers)
	gates := []gate{
		{name: clusterv1.DeletingCondition, polarity: clusterv1.NegativePolarityCondition}, {name: clusterv1.InfrastructureReadyCondition},
		{name: clusterv1.ClusterControlPlaneAvailableCondition}, {name: clusterv1.ClusterWorkersAvailableCondition},
	}
	for _, g := range c.Spec.AvailabilityGates {
		gates = append(gates, gate{g.ConditionType, g.Polarity})
	}
	p.summarize(c, clusterv1.AvailableCondition, gates...)
	c.SetV1Beta1Conditions(inOldForm(c, "Ready", "Available", "ControlPlaneInitialized", "ControlPlaneInitialized",
		"ControlPlaneReady", "ControlPlaneAvailable", "InfrastructureReady", "InfrastructureReady"))
	return nil
}

// describeWorkers returns how many are wanted.
func (p *pass) describeWorkers(c *clusterv1.Cluster) (wanted int32) {
	var waiting obstacle
	for _, d := range p.deployments {
		wanted += valueOf(d.Spec.Replicas)
		if !api.Holds(d, clusterv1.AvailableCondition) {
			waiting = obstacle{clusterv1.NotAvailableReason, fmt.Sprintf("MachineDeployment %s: %s", d.Name, api.Condition(d, clusterv1.AvailableCondition).Message)}
		}
	}
	for _, set := range p.sets {
		if metav1.GetControllerOfNoCopy(set) == nil {
			wanted += valueOf(set.Spec.Replicas)
		}
	}
	workers := where(p.machines, isWorker)
	wanted += size(where(workers, func(m *clusterv1.Machine) bool { return metav1.GetControllerOfNoCopy(m) == nil }))
	t := count(workers)
	c.Status.Workers = &clusterv1.WorkersStatus{
		DesiredReplicas: new(wanted), Replicas: &t.replicas, ReadyReplicas: &t.ready, AvailableReplicas: &t.available, UpToDateReplicas: &t.upToDate, Versions: t.versions,
	}
	p.unless(c, clusterv1.ClusterWorkersAvailableCondition, clusterv1.AvailableReason, waiting)
	return wanted
}
