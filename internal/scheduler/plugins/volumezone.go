package plugins

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// zoneLabels pairs each label that can place a volume with the node label that also answers for it.
var zoneLabels = [...][2]string{
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
}

// volumeZone keeps a pod in the zones and regions that its volumes' labels name.
type volumeZone struct {
	Env
	storageHint
}

func (p volumeZone) Filter(ctx context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	claims, err := p.claims(ctx, pod.Pod)
	if err != nil || len(claims) == 0 {
		return nil, err
	}
	var volumes []*corev1.PersistentVolume
	for _, claim := range claims {
		volume, err := optional(ctx, p.Env, client.PersistentVolumes, claim.Spec.VolumeName)
		switch {
		case err != nil:
			return nil, err
		case volume != nil:
			volumes = append(volumes, volume)
		case claim.Spec.VolumeName != "":
			return nil, rejectPod("persistentvolume %q not found", claim.Spec.VolumeName)
		}
	}
	reaches := func(node *scheduling.Node) bool {
		return !slices.ContainsFunc(volumes, func(volume *corev1.PersistentVolume) bool { return outOfZone(volume, node.Node) })
	}
	return unless(reaches, scheduling.RejectUnresolvable("node(s) had no available volume zone")), nil
}

// outOfZone is false for a node that has no zone or region at all.
func outOfZone(volume *corev1.PersistentVolume, node *corev1.Node) bool {
	zoned, differs := false, false
	for _, keys := range zoneLabels {
		place, labelled := node.Labels[keys[0]]
		if zoned = zoned || labelled; !labelled {
			place = node.Labels[keys[1]]
		}
		if allowed := volume.Labels[keys[0]]; allowed != "" && !slices.Contains(strings.Split(allowed, "__"), place) {
			differs = true
		}
	}
	return zoned && differs
}
