package plugins

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

const (
	volumeOutOfReach = "node(s) had volume node affinity conflict"
	noVolumeToBind   = "node(s) didn't find available persistent volumes to bind"
	noFreeStorage    = "node(s) did not have enough free storage"
)

var volumesByClass = &client.Index{Keys: func(obj client.Object) []string {
	return []string{volume.GetPersistentVolumeClass(obj.(*corev1.PersistentVolume))}
}}

// volumeNeeds is all that decides which nodes can serve a pod's claims. With it, planning does no more reads.
type volumeNeeds struct {
	bound             []*corev1.PersistentVolume
	unbound           []unboundClaim // the smallest first, so that it does not take a volume that a larger one needs
	attributesClasses bool
}

type unboundClaim struct {
	*corev1.PersistentVolumeClaim
	class        *storagev1.StorageClass
	selectedNode string // where provisioning has been asked for, or is about to be
	candidates   []*corev1.PersistentVolume
	tracked      bool // the driver publishes its capacities
	capacities   []*storagev1.CSIStorageCapacity
}

func isBound(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName != "" && metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted)
}

// needsOf gives nil for a pod that has no claims.
func (p volumeBinding) needsOf(ctx context.Context, pod *corev1.Pod) (*volumeNeeds, error) {
	claims, err := p.claims(ctx, pod)
	if len(claims) == 0 {
		return nil, err
	}
	needs := &volumeNeeds{attributesClasses: p.Env.Release.Enabled("VolumeAttributesClass")}
	for _, claim := range claims {
		if err := p.addNeed(ctx, needs, claim); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(needs.unbound, func(a, b unboundClaim) int {
		return a.Spec.Resources.Requests.Storage().Cmp(*b.Spec.Resources.Requests.Storage())
	})
	return needs, nil
}

func (p volumeBinding) addNeed(ctx context.Context, needs *volumeNeeds, claim *corev1.PersistentVolumeClaim) error {
	switch {
	case claim.Status.Phase == corev1.ClaimLost:
		return rejectPod("persistentvolumeclaim %q bound to non-existent persistentvolume %q", claim.Name, claim.Spec.VolumeName)
	case claim.DeletionTimestamp != nil:
		return rejectPod("persistentvolumeclaim %q is being deleted", claim.Name)
	case isBound(claim):
		bound, err := optional(ctx, p.Env, client.PersistentVolumes, claim.Spec.VolumeName)
		if bound == nil {
			return cmp.Or(err, rejectPod("persistentvolume %q not found", claim.Spec.VolumeName))
		}
		needs.bound = append(needs.bound, bound)
		return nil
	}
	class, err := optional(ctx, p.Env, client.StorageClasses, volume.GetPersistentVolumeClaimClass(claim))
	if class == nil || claim.Spec.VolumeName != "" || ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer {
		return cmp.Or(err, rejectPod("pod has unbound immediate PersistentVolumeClaims"))
	}
	need := unboundClaim{PersistentVolumeClaim: claim, class: class, selectedNode: claim.Annotations[volume.AnnSelectedNode]}
	if err := p.findCandidates(ctx, &need, p.promises.byClaim()); err != nil {
		return err
	}
	if err := p.findCapacities(ctx, &need); err != nil {
		return err
	}
	needs.unbound = append(needs.unbound, need)
	return nil
}

// findCandidates lists the volumes that the claim may have, given what has been promised to other pods.
func (p volumeBinding) findCandidates(ctx context.Context, need *unboundClaim, promised map[types.UID]*match) error {
	if earlier := promised[need.UID]; earlier != nil && earlier.volume == nil {
		need.selectedNode = earlier.node
		return nil
	} else if earlier != nil {
		held := new(*earlier.volume)
		held.Spec.ClaimRef = &corev1.ObjectReference{Namespace: need.Namespace, Name: need.Name, UID: need.UID}
		need.candidates = []*corev1.PersistentVolume{held}
		return nil
	}
	taken := map[string]bool{}
	for _, m := range promised {
		if m.volume != nil {
			taken[m.volume.Name] = true
		}
	}
	volumes, err := client.PersistentVolumes.On(p.Client).Lookup(ctx, volumesByClass, need.class.Name)
	need.candidates = slices.DeleteFunc(volumes, func(v *corev1.PersistentVolume) bool {
		return taken[v.Name] || v.Spec.ClaimRef != nil && !volume.IsVolumeBoundToClaim(v, need.PersistentVolumeClaim)
	})
	return err
}

func (p volumeBinding) findCapacities(ctx context.Context, need *unboundClaim) error {
	driver, err := optional(ctx, p.Env, client.CSIDrivers, need.class.Provisioner)
	if need.tracked = driver != nil && ptr.Deref(driver.Spec.StorageCapacity, false); !need.tracked {
		return err
	}
	capacities, err := client.CSIStorageCapacities.On(p.Client).List(ctx, "")
	need.capacities = slices.DeleteFunc(capacities, func(c *storagev1.CSIStorageCapacity) bool {
		largest := cmp.Or(c.MaximumVolumeSize, c.Capacity)
		return c.StorageClassName != need.class.Name || largest == nil || largest.Value() < need.Spec.Resources.Requests.Storage().Value()
	})
	return err
}

// planFor matches each unbound claim with a volume that the node can reach, or else with a provisioner.
func (n *volumeNeeds) planFor(node *corev1.Node) (matches []*match, rejection *scheduling.Rejection) {
	var reasons []string
	if slices.ContainsFunc(n.bound, func(v *corev1.PersistentVolume) bool { return volume.CheckNodeAffinity(v, node.Labels) != nil }) {
		reasons = append(reasons, volumeOutOfReach)
	}
	chosen := map[string]*corev1.PersistentVolume{}
	for i := range n.unbound {
		need := &n.unbound[i]
		m := &match{claim: need.PersistentVolumeClaim, node: node.Name}
		if need.selectedNode == "" {
			// The only error is a selector that validation would have refused, and that matches no volume.
			m.volume, _ = volume.FindMatchingVolume(m.claim, need.candidates, node, chosen, true, n.attributesClasses)
		}
		if m.volume != nil {
			chosen[m.volume.Name] = m.volume
		} else if obstacle := need.obstacleToProvisioning(node); obstacle != "" {
			reasons = append(reasons, obstacle)
			break
		}
		matches = append(matches, m)
	}
	if reasons != nil {
		return nil, scheduling.RejectUnresolvable(reasons...)
	}
	return matches, nil
}

func (c *unboundClaim) obstacleToProvisioning(node *corev1.Node) string {
	allows := func(term corev1.TopologySelectorTerm) bool {
		return len(term.MatchLabelExpressions) > 0 && !slices.ContainsFunc(term.MatchLabelExpressions, func(e corev1.TopologySelectorLabelRequirement) bool {
			value, ok := node.Labels[e.Key]
			return !ok || !slices.Contains(e.Values, value)
		})
	}
	heldElsewhere := slices.ContainsFunc(c.candidates, func(v *corev1.PersistentVolume) bool { return v.Spec.ClaimRef != nil })
	switch {
	case c.selectedNode != "" && c.selectedNode != node.Name, c.selectedNode == "" && heldElsewhere,
		c.class.Provisioner == volume.NotSupportedProvisioner,
		len(c.class.AllowedTopologies) > 0 && !slices.ContainsFunc(c.class.AllowedTopologies, allows):
		return noVolumeToBind
	case c.tracked && c.capacityFor(node) == nil:
		return noFreeStorage
	}
	return ""
}

// capacityFor returns the first published capacity that the node can reach and that holds the claim, or nil.
func (c *unboundClaim) capacityFor(node *corev1.Node) *storagev1.CSIStorageCapacity {
	for _, capacity := range c.capacities {
		if view.Selector(capacity.NodeTopology).Matches(labels.Set(node.Labels)) {
			return capacity
		}
	}
	return nil
}
