package controllers

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

func (p *pass) describeControlPlane(cp *controlPlane) error {
	machines, wanted := ownedBy(cp, p.machines), valueOf(cp.Spec.Replicas)
	t, status := count(machines), &cp.Status
	status.Replicas, status.ReadyReplicas, status.AvailableReplicas, status.UpToDateReplicas, status.Versions = &t.replicas, &t.ready, &t.available, &t.upToDate, t.versions
	status.Selector = labels.Set{clusterv1.ClusterNameLabel: p.key.Name}.String() + "," + clusterv1.MachineControlPlaneLabel
	status.ObservedGeneration = cp.Generation
	initialized := valueOf(status.Initialization.ControlPlaneInitialized)
	if running := count(where(machines, provisioned)).versions; initialized && len(running) > 0 {
		status.Version = running[0].Version
	}
	var unavailable obstacle
	if t.ready == 0 {
		cause := cmp.Or(api.Condition(cp, blockedCondition).Message, lagging(clusterv1.ReadyCondition, machines).message, "Waiting for the cluster's infrastructure")
		unavailable = obstacle{clusterv1.NotAvailableReason, cause}
	}
	p.unless(cp, clusterv1.AvailableCondition, clusterv1.AvailableReason, unavailable)
	p.flag(cp, controlplanev1.KubeadmControlPlaneInitializedCondition, initialized, "")
	p.describeGroup(cp, wanted, machines)
	p.describeMembers(cp, "", machines)
	status.Deprecated = &controlplanev1.KubeadmControlPlaneDeprecatedStatus{V1Beta1: &controlplanev1.KubeadmControlPlaneV1Beta1DeprecatedStatus{
		UpdatedReplicas: t.upToDate, ReadyReplicas: t.ready, UnavailableReplicas: t.replicas - t.ready,
		Conditions: inOldForm(cp, "Ready", "Available", "Available", "Available", "MachinesReady", "MachinesReady"),
	}}
	return nil
}
