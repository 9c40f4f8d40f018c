package volumebinder

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

func inTree(provisioner string) bool { return strings.HasPrefix(provisioner, "kubernetes.io/") }

// bestVolume returns the volume that is reserved for a claim, or else, unless the scheduler is to choose, the one with
// the fewest access modes and then the least capacity that will do. It returns nil if there is none.
func bestVolume(c *claim, volumes []*volume, delayed bool) (*volume, error) {
	byModes := map[int][]*volume{}
	for _, v := range volumes {
		if volumehelpers.CheckAccessModes(c, v) {
			rank := len(v.Spec.AccessModes)
			if volumehelpers.IsVolumeBoundToClaim(v, c) {
				rank = 0
			}
			byModes[rank] = append(byModes[rank], v)
		}
	}
	for _, rank := range slices.Sorted(maps.Keys(byModes)) {
		if v, err := volumehelpers.FindMatchingVolume(c, byModes[rank], nil, nil, delayed, true); v != nil || err != nil {
			return v, err
		}
	}
	return nil, nil
}

// mismatch says why a volume that a claim names will not do, or returns "".
func mismatch(v *volume, c *claim) string {
	capacity := v.Spec.Capacity[corev1.ResourceStorage]
	switch {
	case v.DeletionTimestamp != nil:
		return fmt.Sprintf("the volume is marked for deletion %q", v.Name)
	case capacity.Cmp(c.Spec.Resources.Requests[corev1.ResourceStorage]) < 0:
		return "requested PV is too small"
	case volumehelpers.GetPersistentVolumeClass(v) != volumehelpers.GetPersistentVolumeClaimClass(c):
		return "storageClassName does not match"
	case ptr.Deref(v.Spec.VolumeAttributesClassName, "") != ptr.Deref(c.Spec.VolumeAttributesClassName, ""):
		return "volumeAttributesClassName does not match"
	case volumehelpers.CheckVolumeModeMismatches(&c.Spec, &v.Spec):
		return "incompatible volumeMode"
	case !volumehelpers.CheckAccessModes(c, v):
		return "incompatible accessMode"
	}
	return ""
}

// reservedFor returns the volume with a reference to the claim, or nil if it has one.
func reservedFor(v *volume, c *claim) *volume {
	if ref := v.Spec.ClaimRef; ref != nil && ref.UID == c.UID {
		return nil
	}
	reserved := *v
	reserved.Spec.ClaimRef = new(events.About(client.PersistentVolumeClaims.Resource, c))
	if v.Spec.ClaimRef == nil {
		reserved.Annotations = controller.With(v.Annotations, volumehelpers.AnnBoundByController, "yes")
	}
	return &reserved
}

// unreserved undoes reservedFor. A reservation by name that a user made stays.
func unreserved(v *volume) *volume {
	v = v.DeepCopy()
	if metav1.HasAnnotation(v.ObjectMeta, volumehelpers.AnnBoundByController) {
		delete(v.Annotations, volumehelpers.AnnBoundByController)
		v.Spec.ClaimRef = nil
	} else {
		v.Spec.ClaimRef.UID = ""
	}
	return v
}

// boundTo returns the claim with its binding to the volume complete, or nil if it is.
func boundTo(c *claim, v *volume) *claim {
	if !unbound(c) {
		return nil
	}
	bound := *c
	bound.Spec.VolumeName = v.Name
	bound.Annotations = controller.With(c.Annotations, volumehelpers.AnnBindCompleted, "yes")
	if c.Spec.VolumeName == "" {
		bound.Annotations[volumehelpers.AnnBoundByController] = "yes"
	}
	return &bound
}

func boundStatus(c *claim, v *volume) corev1.PersistentVolumeClaimStatus {
	status := c.Status
	// Once a claim is bound, its capacity is the resizer's to report.
	if status.Phase != corev1.ClaimBound {
		status.Capacity, status.CurrentVolumeAttributesClassName = v.Spec.Capacity, v.Spec.VolumeAttributesClassName
	}
	status.Phase, status.AccessModes = corev1.ClaimBound, v.Spec.AccessModes
	return status
}
