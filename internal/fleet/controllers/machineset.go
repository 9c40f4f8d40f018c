package controllers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

func (p *pass) syncSet(set *clusterv1.MachineSet) error {
	if deleting(set) {
		return dissolve(p, set, clusterv1.MachineSetFinalizer, ownedBy(set, p.machines))
	}
	if len(set.OwnerReferences) == 0 {
		addOwner(set, p.inCluster())
	}
	if err := p.hold(set, clusterv1.MachineSetFinalizer); err != nil || deleting(p.cluster) {
		return err
	}
	b := &blueprint{owner: controlledBy(api.MachineSets, set), naming: set.Spec.MachineNaming.Template, template: *set.Spec.Template.DeepCopy()}
	b.template.Labels = labels.Merge(b.template.Labels, labels.Set{clusterv1.MachineSetNameLabel: api.LabelValue(set.Name)})
	adopt(b.owner, set.Spec.Selector, where(p.machines, isWorker))
	machines := ownedBy(set, p.machines)
	for _, m := range machines {
		b.refresh(m)
	}
	if err := errors.Join(p.remediateSet(set, machines), p.shrink(set, living(machines))); err != nil {
		return err
	}
	blocked, err := p.grow(set, b, machines)
	p.block(set, orFailure(blocked, err))
	return err
}

func (p *pass) remediateSet(set *clusterv1.MachineSet, machines []*clusterv1.Machine) error {
	unhealthy := failing(clusterv1.MachineOwnerRemediatedCondition, living(machines))
	for _, d := range p.deployments {
		if limit := d.Spec.Remediation.MaxInFlight; limit != nil && metav1.IsControlledBy(set, d) {
			inFlight := size(machines) - size(living(machines))
			unhealthy = unhealthy[:min(size(unhealthy), max(0, max(1, share(limit, valueOf(d.Spec.Replicas), true))-inFlight))]
		}
	}
	return removeAll(p, unhealthy)
}

func (p *pass) shrink(set *clusterv1.MachineSet, machines []*clusterv1.Machine) error {
	surplus := size(machines) - valueOf(set.Spec.Replicas)
	if surplus <= 0 {
		return nil
	}
	if set.Spec.Deletion.Order != clusterv1.OldestMachineSetDeletionOrder {
		slices.Reverse(machines)
	}
	return removeAll(p, firstToGo(machines)[:surplus])
}

// firstToGo moves to the front the machines that a user has marked, and after them those that are not available.
func firstToGo(machines []*clusterv1.Machine) []*clusterv1.Machine {
	worth := func(m *clusterv1.Machine) int {
		return slices.Index([]bool{annotated(m, clusterv1.DeleteMachineAnnotation), !api.Holds(m, clusterv1.AvailableCondition), true}, true)
	}
	return slices.SortedStableFunc(slices.Values(machines), func(a, b *clusterv1.Machine) int { return cmp.Compare(worth(a), worth(b)) })
}

// grow counts the machines that are being deleted too, so that there are never more than were asked for.
func (p *pass) grow(set *clusterv1.MachineSet, b *blueprint, machines []*clusterv1.Machine) (obstacle, error) {
	if missing, err := p.readTemplates(b); err != nil || missing != (obstacle{}) {
		return missing, err
	}
	for _, m := range living(machines) {
		if err := p.complete(b, m); err != nil {
			return obstacle{}, err
		}
	}
	wanted := b.template.Spec.Version
	for range valueOf(set.Spec.Replicas) - size(machines) {
		if p.controlPlaneVersion != "" && parseVersion(wanted).Minor() > parseVersion(p.controlPlaneVersion).Minor() {
			return obstacle{"VersionSkew", fmt.Sprintf("Workers cannot run %s until the whole control plane does; it runs %s", wanted, p.controlPlaneVersion)}, nil
		}
		if err := p.addMachine(b, b.template.Spec.FailureDomain); err != nil {
			return obstacle{}, err
		}
	}
	return obstacle{}, nil
}

func (p *pass) describeSet(set *clusterv1.MachineSet) error {
	machines := ownedBy(set, p.machines)
	t, status := count(machines), &set.Status
	status.Replicas, status.ReadyReplicas, status.AvailableReplicas, status.UpToDateReplicas, status.Versions = &t.replicas, &t.ready, &t.available, &t.upToDate, t.versions
	status.Selector, status.ObservedGeneration = metav1.FormatLabelSelector(&set.Spec.Selector), set.Generation
	p.describeGroup(set, valueOf(set.Spec.Replicas), machines)
	p.describeMembers(set, "", machines)
	status.Deprecated = &clusterv1.MachineSetDeprecatedStatus{V1Beta1: &clusterv1.MachineSetV1Beta1DeprecatedStatus{
		FullyLabeledReplicas: t.replicas, ReadyReplicas: t.ready, AvailableReplicas: t.available, Conditions: inOldForm(set, "Ready", "MachinesReady"),
	}}
	return nil
}
