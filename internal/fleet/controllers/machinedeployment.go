package controllers

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

func (p *pass) syncDeployment(d *clusterv1.MachineDeployment) error {
	if deleting(d) {
		return dissolve(p, d, clusterv1.MachineDeploymentFinalizer, ownedBy(d, p.sets))
	}
	addOwner(d, p.inCluster())
	if err := p.hold(d, clusterv1.MachineDeploymentFinalizer); err != nil || deleting(p.cluster) {
		return err
	}
	template := d.Spec.Template.DeepCopy()
	template.Labels = labels.Merge(template.Labels, labels.Set{clusterv1.MachineDeploymentNameLabel: api.LabelValue(d.Name)})
	// Workers with no version follow the control plane's, once it has one.
	if template.Spec.Version = cmp.Or(template.Spec.Version, p.controlPlaneVersion); template.Spec.Version == "" && (!p.initialized() || len(p.controlPlanes) > 0) {
		return nil
	}
	adopt(controlledBy(api.MachineDeployments, d), d.Spec.Selector, p.sets)
	sets := living(ownedBy(d, p.sets))
	current, err := p.currentSet(d, template, sets)
	if current == nil {
		return err
	}
	old := where(sets, func(set *clusterv1.MachineSet) bool { return set != current })
	for _, set := range append(old, current) {
		for _, m := range ownedBy(set, p.machines) {
			p.flag(m, clusterv1.MachineUpToDateCondition, set == current && sameMachines(set, template), "")
		}
	}
	p.scaleSets(d, current, old)
	return removeAll(p, where(old, func(set *clusterv1.MachineSet) bool {
		return valueOf(set.Spec.Replicas) == 0 && len(ownedBy(set, p.machines)) == 0
	}))
}

// sameMachines leaves out what can change without replacing a machine.
func sameMachines(set *clusterv1.MachineSet, template *clusterv1.MachineTemplateSpec) bool {
	a, b := set.Spec.Template.Spec, template.Spec
	return a.Version == b.Version && a.InfrastructureRef == b.InfrastructureRef && a.FailureDomain == b.FailureDomain && reflect.DeepEqual(a.Bootstrap, b.Bootstrap)
}

// outlived reports whether spec.rollout.after has come, and an object is older.
func (p *pass) outlived(obj metav1.Object, after metav1.Time) bool {
	return !after.IsZero() && p.due(after, 0) && obj.GetCreationTimestamp().Time.Before(after.Time)
}

func revisionOf(obj metav1.Object) int {
	revision, _ := strconv.Atoi(obj.GetAnnotations()[clusterv1.RevisionAnnotation]) // none counts as the oldest
	return revision
}

// currentSet returns the set that is to have all machines. While the deployment is paused that is the latest, if any.
func (p *pass) currentSet(d *clusterv1.MachineDeployment, template *clusterv1.MachineTemplateSpec, sets []*clusterv1.MachineSet) (*clusterv1.MachineSet, error) {
	var latest *clusterv1.MachineSet
	revision := 1
	if len(sets) > 0 {
		latest = slices.MaxFunc(sets, func(a, b *clusterv1.MachineSet) int { return cmp.Compare(revisionOf(a), revisionOf(b)) })
		revision = revisionOf(latest) + 1
	}
	if valueOf(d.Spec.Paused) {
		return latest, nil
	}
	i := slices.IndexFunc(sets, func(set *clusterv1.MachineSet) bool {
		return sameMachines(set, template) && !p.outlived(set, d.Spec.Rollout.After)
	})
	if i < 0 {
		return p.addSet(d, template, revision)
	}
	if sets[i] != latest {
		metav1.SetMetaDataAnnotation(&sets[i].ObjectMeta, clusterv1.RevisionAnnotation, strconv.Itoa(revision))
	}
	shapeSet(sets[i], d, template)
	return sets[i], nil
}

func shapeSet(set *clusterv1.MachineSet, d *clusterv1.MachineDeployment, template *clusterv1.MachineTemplateSpec) {
	set.Spec.Template.Spec, set.Spec.Template.Annotations = template.Spec, template.Annotations
	set.Spec.Template.Labels = labels.Merge(template.Labels, set.Spec.Selector.MatchLabels)
	set.Labels = labels.Merge(set.Labels, set.Spec.Template.Labels)
	set.Spec.MachineNaming, set.Spec.Deletion.Order = d.Spec.MachineNaming, d.Spec.Deletion.Order
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, clusterv1.RevisionAnnotation, strconv.Itoa(revisionOf(set)))
}

func (p *pass) addSet(d *clusterv1.MachineDeployment, template *clusterv1.MachineTemplateSpec, revision int) (*clusterv1.MachineSet, error) {
	unique := rand.String(5)
	wanted := &clusterv1.MachineSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: api.MachineName("", "", d.Name, unique), Finalizers: []string{clusterv1.MachineSetFinalizer},
			OwnerReferences: []metav1.OwnerReference{controlledBy(api.MachineDeployments, d)},
			Annotations:     map[string]string{clusterv1.RevisionAnnotation: strconv.Itoa(revision)},
		},
		Spec: clusterv1.MachineSetSpec{ClusterName: d.Spec.ClusterName, Replicas: new(int32(0)), Selector: *d.Spec.Selector.DeepCopy()},
	}
	wanted.Spec.Selector.MatchLabels = labels.Merge(wanted.Spec.Selector.MatchLabels, labels.Set{clusterv1.MachineDeploymentUniqueLabel: unique})
	shapeSet(wanted, d, template)
	set, err := create[clusterv1.MachineSet](p, api.MachineSets, wanted)
	if err != nil {
		return nil, err
	}
	p.sets = append(p.sets, set)
	return set, nil
}

func (p *pass) machinesOf(d *clusterv1.MachineDeployment) (machines []*clusterv1.Machine) {
	for _, set := range ownedBy(d, p.sets) {
		machines = append(machines, ownedBy(set, p.machines)...)
	}
	return machines
}

func (p *pass) describeDeployment(d *clusterv1.MachineDeployment) error {
	machines, wanted := p.machinesOf(d), valueOf(d.Spec.Replicas)
	t, status := count(machines), &d.Status
	status.Replicas, status.ReadyReplicas, status.AvailableReplicas, status.UpToDateReplicas, status.Versions = &t.replicas, &t.ready, &t.available, &t.upToDate, t.versions
	status.Selector, status.ObservedGeneration = metav1.FormatLabelSelector(&d.Spec.Selector), d.Generation
	switch {
	case t.replicas > wanted || deleting(d):
		status.Phase = string(clusterv1.MachineDeploymentPhaseScalingDown)
	case t.ready < wanted:
		status.Phase = string(clusterv1.MachineDeploymentPhaseScalingUp)
	default:
		status.Phase = string(clusterv1.MachineDeploymentPhaseRunning)
	}
	var blocked, lacking obstacle
	for _, set := range ownedBy(d, p.sets) {
		if c := api.Condition(set, blockedCondition); c.Status == metav1.ConditionTrue {
			blocked = obstacle{c.Reason, c.Message}
		}
	}
	if least := limitsOf(d).leastAvailable; t.available < least {
		lacking = obstacle{clusterv1.NotAvailableReason, cmp.Or(blocked.message, fmt.Sprintf("%d machines are available, of %d that must be", t.available, least))}
	}
	p.unless(d, clusterv1.AvailableCondition, clusterv1.AvailableReason, lacking)
	p.block(d, blocked)
	p.describeGroup(d, wanted, machines)
	p.describeMembers(d, "", machines)
	status.Deprecated = &clusterv1.MachineDeploymentDeprecatedStatus{V1Beta1: &clusterv1.MachineDeploymentV1Beta1DeprecatedStatus{
		UpdatedReplicas: t.upToDate, ReadyReplicas: t.ready, AvailableReplicas: t.available, UnavailableReplicas: max(0, wanted-t.available),
		Conditions: inOldForm(d, "Ready", "Available", "Available", "Available"),
	}}
	return nil
}
