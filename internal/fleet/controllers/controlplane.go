package controllers

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
	versions "github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	// settingsAnnotation tells which settings and template a control plane machine was made from.
	settingsAnnotation = "controlplane.cluster.x-k8s.io/settings-hash"
	// recheckAfter is how many seconds pass before an upgrade that was blocked is checked again.
	recheckAfter = 5
)

type controlPlane = controlplanev1.KubeadmControlPlane

func (p *pass) syncControlPlane(cp *controlPlane) error {
	machines := ownedBy(cp, p.machines)
	if deleting(cp) {
		if deleting(p.cluster) && slices.ContainsFunc(p.machines, isWorker) {
			return nil
		}
		return dissolve(p, cp, controlplanev1.KubeadmControlPlaneFinalizer, machines)
	}
	if !metav1.IsControlledBy(cp, p.cluster) || deleting(p.cluster) {
		return nil
	}
	if err := p.hold(cp, controlplanev1.KubeadmControlPlaneFinalizer); err != nil {
		return err
	}
	if p.workload != nil {
		cp.Status.Initialization.ControlPlaneInitialized = new(true)
	}
	p.reportUnhonoured(cp, p.translate(cp.Spec.KubeadmConfigSpec, true).unhonoured)
	if !valueOf(p.cluster.Status.Initialization.InfrastructureProvisioned) || !p.cluster.Spec.ControlPlaneEndpoint.IsValid() {
		return nil
	}
	blocked, err := p.steerControlPlane(cp, machines)
	p.block(cp, orFailure(blocked, err))
	return err
}

func (p *pass) steerControlPlane(cp *controlPlane, machines []*clusterv1.Machine) (obstacle, error) {
	if err := p.keepSecrets(cp); err != nil {
		return obstacle{}, err
	}
	b, err := p.controlPlaneBlueprint(cp)
	if err != nil {
		return obstacle{}, err
	}
	for _, m := range machines {
		b.refresh(m)
		same := m.Spec.Version == cp.Spec.Version && m.Annotations[settingsAnnotation] == b.template.Annotations[settingsAnnotation]
		p.flag(m, clusterv1.MachineUpToDateCondition, same && !p.outlived(m, cp.Spec.Rollout.After), "")
	}
	if missing, err := p.readTemplates(b); err != nil || missing != (obstacle{}) {
		return missing, err
	}
	for _, m := range having(clusterv1.MachineUpToDateCondition, living(machines)) {
		if err := p.complete(b, m); err != nil {
			return obstacle{}, err
		}
	}
	add, remove := nextChange(cp, machines)
	if !add && remove == nil {
		return obstacle{}, nil
	}
	if blocked := p.checkChange(cp, machines, remove); blocked != (obstacle{}) {
		return blocked, nil
	}
	if remove != nil {
		return obstacle{}, p.remove(remove)
	}
	return obstacle{}, p.addMachine(b, emptiestDomain(p.cluster.Status.FailureDomains, machines))
}

// nextChange adds or removes one machine at a time, and removes one that works only while all do.
func nextChange(cp *controlPlane, machines []*clusterv1.Machine) (add bool, remove *clusterv1.Machine) {
	if len(living(machines)) < len(machines) {
		return false, nil
	}
	outdated := failing(clusterv1.MachineUpToDateCondition, machines)
	// One that has never joined may have been given settings that have since been corrected.
	stillborn := where(outdated, func(m *clusterv1.Machine) bool { return !m.Status.NodeRef.IsDefined() })
	if broken := append(failing(clusterv1.MachineOwnerRemediatedCondition, machines), stillborn...); len(broken) > 0 {
		return false, broken[0]
	}
	wanted, most := valueOf(cp.Spec.Replicas), valueOf(cp.Spec.Replicas)
	if len(outdated) > 0 {
		most = max(2, wanted+share(cp.Spec.Rollout.Strategy.RollingUpdate.MaxSurge, wanted, true))
	}
	if size(machines) < most {
		return len(having(clusterv1.ReadyCondition, machines)) == len(machines), nil
	}
	if len(outdated) == 0 && size(machines) == wanted {
		return false, nil
	}
	if len(outdated) == 0 {
		outdated = machines
	}
	remove = firstToGo(outdated)[0]
	if slices.ContainsFunc(machines, func(m *clusterv1.Machine) bool { return m != remove && !api.Holds(m, clusterv1.ReadyCondition) }) {
		return false, nil
	}
	return false, remove
}

// checkChange refuses what would lose the cluster's objects, or break its workloads.
func (p *pass) checkChange(cp *controlPlane, machines []*clusterv1.Machine, remove *clusterv1.Machine) obstacle {
	shared := api.Field(p.infrastructure.obj, "status.sharedStore") == true || len(cp.Spec.KubeadmConfigSpec.ClusterConfiguration.Etcd.External.Endpoints) > 0
	if valueOf(cp.Status.Initialization.ControlPlaneInitialized) && !shared {
		var conditions []metav1.Condition
		p.infrastructure.into("status.conditions", &conditions)
		cure := "set clusterConfiguration.etcd.external when you make the cluster"
		for _, c := range conditions {
			if c.Type == api.SharedStoreCondition {
				cure = c.Message
			}
		}
		return obstacle{"NoSharedStore", "The cluster's objects are on its one server's disk, so servers cannot be added or replaced. That needs etcd: " + cure}
	}
	if remove != nil && !api.Holds(remove, clusterv1.ReadyCondition) {
		return obstacle{}
	}
	target := minorOf(cp.Spec.Version)
	if _, err := versions.New(versions.Options{Version: target}); err != nil {
		return obstacle{"UnsupportedVersion", err.Error()}
	}
	if cp.Status.Version == "" || minorOf(cp.Status.Version) == target || slices.ContainsFunc(machines, func(m *clusterv1.Machine) bool { return minorOf(m.Spec.Version) == target }) {
		return obstacle{}
	}
	return p.checkUpgrade(target)
}

func (p *pass) checkUpgrade(target string) obstacle {
	const reason = "UpgradeCheckFailed"
	if p.workload == nil {
		return obstacle{reason, "Waiting for the cluster's API, to check it for " + target}
	}
	blockers, err := p.CheckUpgrade(p.remote, p.workload.config, target)
	if err != nil {
		blockers = append(blockers, err.Error())
	}
	if len(blockers) == 0 {
		return obstacle{}
	}
	p.due(p.now, recheckAfter)
	return obstacle{reason, fmt.Sprintf("The cluster cannot go to %s yet:\n* %s", target, strings.Join(blockers, "\n* "))}
}

func (p *pass) controlPlaneBlueprint(cp *controlPlane) (*blueprint, error) {
	template := cp.Spec.MachineTemplate
	settings, err := json.Marshal([]any{cp.Spec.KubeadmConfigSpec, template.Spec.InfrastructureRef})
	if err != nil {
		return nil, err
	}
	b := &blueprint{owner: controlledBy(api.KubeadmControlPlanes, cp), naming: cp.Spec.MachineNaming.Template}
	b.template.Labels = labels.Merge(template.ObjectMeta.Labels, labels.Set{
		clusterv1.ClusterNameLabel: p.key.Name, clusterv1.MachineControlPlaneLabel: "", clusterv1.MachineControlPlaneNameLabel: api.LabelValue(cp.Name),
	})
	b.template.Annotations = labels.Merge(template.ObjectMeta.Annotations, labels.Set{settingsAnnotation: fmt.Sprintf("%.8x", sha256.Sum256(settings))})
	b.template.Spec = clusterv1.MachineSpec{
		Version: cp.Spec.Version, InfrastructureRef: template.Spec.InfrastructureRef, ReadinessGates: template.Spec.ReadinessGates,
		Deletion:  clusterv1.MachineDeletionSpec(template.Spec.Deletion),
		Bootstrap: clusterv1.Bootstrap{ConfigRef: reference{APIGroup: api.KubeadmConfigs.Group, Kind: api.KubeadmConfigs.Kind, Name: cp.Name}},
	}
	b.configure = func(m *clusterv1.Machine) error {
		config := &bootstrapv1.KubeadmConfig{Spec: *cp.Spec.KubeadmConfigSpec.DeepCopy()}
		if valueOf(cp.Status.Initialization.ControlPlaneInitialized) {
			config.Spec.InitConfiguration = bootstrapv1.InitConfiguration{}
		} else {
			config.Spec.JoinConfiguration = bootstrapv1.JoinConfiguration{}
		}
		encoded, err := api.Encode(api.KubeadmConfigs, config)
		if err != nil {
			return err
		}
		return p.createPart(api.KubeadmConfigs, encoded, m)
	}
	return b, nil
}

func emptiestDomain(domains []clusterv1.FailureDomain, machines []*clusterv1.Machine) string {
	domains = where(domains, func(d clusterv1.FailureDomain) bool { return valueOf(d.ControlPlane) })
	if len(domains) == 0 {
		return ""
	}
	staying := having(clusterv1.MachineUpToDateCondition, machines)
	load := func(d clusterv1.FailureDomain) int {
		return len(where(staying, func(m *clusterv1.Machine) bool { return m.Spec.FailureDomain == d.Name }))
	}
	return slices.MinFunc(domains, func(a, b clusterv1.FailureDomain) int { return cmp.Compare(load(a), load(b)) }).Name
}
