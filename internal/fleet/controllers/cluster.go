package controllers

import (
	"errors"
	"maps"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

func (p *pass) syncCluster(c *clusterv1.Cluster) error {
	if deleting(c) {
		return p.deleteCluster(c)
	}
	if err := p.hold(c, clusterv1.ClusterFinalizer); err != nil {
		return err
	}
	return errors.Join(p.followInfrastructure(c), p.followControlPlane(c), p.connect(c))
}

func (p *pass) followInfrastructure(c *clusterv1.Cluster) error {
	const condition = clusterv1.InfrastructureReadyCondition
	var waiting obstacle
	if c.Spec.InfrastructureRef.IsDefined() {
		e, err := p.claim(c.Spec.InfrastructureRef, controlledBy(api.Clusters, c))
		if err != nil {
			return p.reportTaken(c, condition, err)
		}
		p.infrastructure, waiting = e, e.readiness(clusterv1.ReadyCondition, "provisioned")
	}
	if e := p.infrastructure; e.done("provisioned") || !c.Spec.InfrastructureRef.IsDefined() {
		c.Status.Initialization.InfrastructureProvisioned = new(true)
		c.Status.FailureDomains = failureDomains(e)
		takeEndpoint(c, e)
	}
	p.unless(c, condition, clusterv1.ReadyReason, waiting)
	return nil
}

func takeEndpoint(c *clusterv1.Cluster, e external) {
	var endpoint clusterv1.APIEndpoint
	if e.into("spec.controlPlaneEndpoint", &endpoint); endpoint.IsValid() && !c.Spec.ControlPlaneEndpoint.IsValid() {
		c.Spec.ControlPlaneEndpoint = endpoint
	}
}

// failureDomains are a list, or in the older contract a map by name.
func failureDomains(e external) (domains []clusterv1.FailureDomain) {
	var byName map[string]clusterv1.FailureDomain
	e.into("status.failureDomains", &domains)
	e.into("status.failureDomains", &byName)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		domain := byName[name]
		domain.Name = name
		domains = append(domains, domain)
	}
	return domains
}

func (p *pass) followControlPlane(c *clusterv1.Cluster) error {
	const condition = clusterv1.ClusterControlPlaneAvailableCondition
	var waiting obstacle
	initialized := false
	if c.Spec.ControlPlaneRef.IsDefined() {
		e, err := p.claim(c.Spec.ControlPlaneRef, controlledBy(api.Clusters, c))
		if err != nil {
			return p.reportTaken(c, condition, err)
		}
		takeEndpoint(c, e)
		initialized, waiting = e.done("controlPlaneInitialized"), e.readiness(clusterv1.AvailableCondition, "controlPlaneInitialized")
		p.controlPlaneVersion = api.Text(e.obj, "status.version")
		status := &clusterv1.ClusterControlPlaneStatus{}
		e.into("status", status)
		e.into("spec.replicas", &status.DesiredReplicas)
		if status.DesiredReplicas != nil {
			c.Status.ControlPlane = status
		}
	} else if initialized = len(having(clusterv1.ReadyCondition, where(p.machines, inControlPlane))) > 0; !initialized {
		waiting = obstacle{clusterv1.NotAvailableReason, "Waiting for a control plane Machine: name a KubeadmControlPlane in spec.controlPlaneRef"}
	}
	if initialized {
		c.Status.Initialization.ControlPlaneInitialized = new(true)
	}
	if waiting.reason == clusterv1.NotReadyReason {
		waiting.reason = clusterv1.NotAvailableReason
	}
	p.unless(c, condition, clusterv1.AvailableReason, waiting)
	if p.initialized() {
		p.set(c, clusterv1.ClusterControlPlaneInitializedCondition, true, "Initialized", "")
	} else {
		p.set(c, clusterv1.ClusterControlPlaneInitializedCondition, false, "NotInitialized", "")
	}
	return nil
}

func (p *pass) initialized() bool {
	return valueOf(p.cluster.Status.Initialization.ControlPlaneInitialized)
}

func inControlPlane(m *clusterv1.Machine) bool {
	_, labelled := m.Labels[clusterv1.MachineControlPlaneLabel]
	return labelled
}

func isWorker(m *clusterv1.Machine) bool { return !inControlPlane(m) }

// connect begins once there may be a server to answer.
func (p *pass) connect(c *clusterv1.Cluster) error {
	if !p.initialized() && !slices.ContainsFunc(p.machines, provisioned) {
		return nil
	}
	secret, err := p.secret(c.Name + kubeconfigSuffix)
	if err != nil {
		return err
	}
	var waiting obstacle
	if secret == nil {
		waiting = obstacle{"ProbeFailed", "Waiting for the Secret " + c.Name + kubeconfigSuffix}
	} else if p.workload, err = p.workloads.get(p.key, secret.Data[secretValue]); err != nil {
		waiting = obstacle{"ProbeFailed", err.Error()}
	}
	p.unless(c, clusterv1.ClusterRemoteConnectionProbeCondition, "ProbeSucceeded", waiting)
	return nil
}

// deleteCluster removes the workers, then the control plane, and then the infrastructure.
func (p *pass) deleteCluster(c *clusterv1.Cluster) error {
	p.workloads.forget(p.key)
	waitFor := func(what string, err error) error {
		p.set(c, clusterv1.DeletingCondition, true, "WaitingFor"+what+"Deletion", "")
		return err
	}
	if workers := where(p.machines, isWorker); len(p.checks)+len(p.deployments)+len(p.sets)+len(workers) > 0 {
		return waitFor("Workers", errors.Join(removeAll(p, p.checks), removeAll(p, p.deployments), removeAll(p, p.sets), removeAll(p, workers)))
	}
	if gone, err := p.discard(c.Spec.ControlPlaneRef, c); !gone {
		return waitFor("ControlPlane", err)
	}
	if len(p.machines) > 0 {
		return waitFor("ControlPlane", removeAll(p, p.machines))
	}
	if gone, err := p.discard(c.Spec.InfrastructureRef, c); !gone {
		return waitFor("Infrastructure", err)
	}
	release(c, clusterv1.ClusterFinalizer)
	return nil
}
