package volume

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
)

// DriversFolder, in a pod's folder, holds the mounts that only a driver may undo.
const DriversFolder = "volumes/kubernetes.io~csi"

// ErrPending means that a driver or the binder has yet to do its part. The pod is woken when it has, and told of any failure.
var ErrPending = errors.New("waiting for a volume")

// Drivers are a node's CSI drivers.
type Drivers interface {
	// Publish returns the volume's path on the node, or ErrPending. It never waits.
	Publish(request DriverRequest) (path string, err error)
}

// DriverRequest is a pod's wish for a CSI volume.
type DriverRequest struct {
	Pod *corev1.Pod
	// Volume and Claim are nil for an inline volume.
	Volume *corev1.PersistentVolume
	Claim  *corev1.PersistentVolumeClaim
	Inline corev1.Volume
	// ReadOnly is what the pod asks for.
	ReadOnly bool
}

// placed is a volume whose contents are not in the set's care.
type placed struct {
	path            string
	readOnly, block bool
}

// external reports whether a volume is a claim's or a driver's.
func external(v corev1.Volume) bool {
	return v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.CSI != nil
}

// place asks a driver again for a volume that it has published, since the claim may have grown.
func (s *Set) place(ctx context.Context, pod *corev1.Pod, v corev1.Volume) (err error) {
	if s.made[v.Name] {
		return nil
	}
	var where placed
	if v.CSI != nil {
		where.readOnly = ptr.Deref(v.CSI.ReadOnly, false)
		where.path, err = s.Drivers.Publish(DriverRequest{Pod: pod, Inline: v, ReadOnly: where.readOnly})
	} else {
		where, err = s.placeClaim(ctx, pod, v)
	}
	if err == nil {
		s.placed[v.Name] = where
	}
	return err
}

func (s *Set) placeClaim(ctx context.Context, pod *corev1.Pod, v corev1.Volume) (placed, error) {
	claim, bound, err := s.resolve(ctx, pod, v)
	if err != nil {
		return placed{}, err
	}
	where := placed{readOnly: asksReadOnly(v), block: ptr.Deref(bound.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock}
	if _, known := s.placed[v.Name]; !known {
		if err := s.checkAffinity(ctx, pod.Spec.NodeName, bound); err != nil {
			return where, err
		}
	}
	// A pod may name one claim several times.
	onlyRead := !slices.ContainsFunc(pod.Spec.Volumes, func(other corev1.Volume) bool {
		return podstate.ClaimName(pod, &other) == claim.Name && !asksReadOnly(other)
	})
	switch source := bound.Spec.PersistentVolumeSource; {
	case source.CSI != nil:
		where.readOnly = where.readOnly || source.CSI.ReadOnly
		where.path, err = s.Drivers.Publish(DriverRequest{Pod: pod, Volume: bound, Claim: claim, ReadOnly: onlyRead})
		return where, err
	case source.Local != nil:
		where.readOnly = where.readOnly || slices.Contains(bound.Spec.MountOptions, "ro")
		where.path, err = s.placeLocal(pod, v.Name, bound, onlyRead)
	case source.HostPath != nil && where.block:
		err = errors.New("a hostPath PersistentVolume cannot have volumeMode: Block; use a local one")
	case source.HostPath != nil:
		where.path = s.node.Resolve(source.HostPath.Path)
		err = checkHostPath(&corev1.HostPathVolumeSource{Path: where.path, Type: source.HostPath.Type})
	default:
		err = fmt.Errorf("this node cannot mount the %s PersistentVolume %s; it offers csi, local and hostPath", kindOf(source), bound.Name)
	}
	s.made[v.Name] = err == nil
	return where, err
}

func asksReadOnly(v corev1.Volume) bool {
	return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ReadOnly
}

func (s *Set) resolve(ctx context.Context, pod *corev1.Pod, v corev1.Volume) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume, error) {
	claim, err := client.PersistentVolumeClaims.On(s.client).Get(ctx, pod.Namespace, podstate.ClaimName(pod, &v))
	if err == nil && v.Ephemeral != nil {
		err = ephemeral.VolumeIsForPod(pod, claim)
	}
	if err != nil {
		return nil, nil, err
	}
	if claim.Status.Phase == corev1.ClaimPending && claim.Annotations[volumehelpers.AnnBindCompleted] != "" {
		return nil, nil, ErrPending // the scheduler goes by the annotation, and the status follows it
	}
	if claim.Status.Phase != corev1.ClaimBound || claim.Spec.VolumeName == "" {
		return nil, nil, fmt.Errorf("PVC %s is not bound; its events say why", claim.Name)
	}
	bound, err := client.PersistentVolumes.On(s.client).GetLatest(ctx, "", claim.Spec.VolumeName)
	if err == nil && (bound.Spec.ClaimRef == nil || bound.Spec.ClaimRef.UID != claim.UID) {
		err = fmt.Errorf("PersistentVolume %s is not bound to PVC %s", bound.Name, claim.Name)
	}
	return claim, bound, err
}

// checkAffinity keeps a pod that bypassed the scheduler from using another folder of the same name.
func (s *Set) checkAffinity(ctx context.Context, nodeName string, v *corev1.PersistentVolume) error {
	if v.Spec.NodeAffinity == nil {
		return nil
	}
	node, err := client.Nodes.On(s.client).Get(ctx, "", nodeName)
	if err == nil && volumehelpers.CheckNodeAffinity(v, node.Labels) != nil {
		return fmt.Errorf("the nodeAffinity of PersistentVolume %s does not match the labels of node %s", v.Name, nodeName)
	}
	return err
}

// checkMode says why a volume cannot be used as a device, or as a folder.
func (s *Set) checkMode(v corev1.Volume, asDevice bool) error {
	switch where, ready := s.placed[v.Name]; {
	case external(v) && !ready:
		return fmt.Errorf("volume %s is not mounted yet", v.Name)
	case where.block && !asDevice:
		return fmt.Errorf("volume %s has volumeMode Block, but is specified in volumeMounts", v.Name)
	case !where.block && asDevice:
		return fmt.Errorf("volume %s has volumeMode Filesystem, but is specified in volumeDevices", v.Name)
	}
	return nil
}

// Device returns the path on the node of a block volume.
func (s *Set) Device(v corev1.Volume) (string, error) { return s.path(v), s.checkMode(v, true) }

// ReadOnly reports whether a volume is read-only whatever the container asks for.
func (s *Set) ReadOnly(v corev1.Volume) bool { return ReadOnly(v) || s.placed[v.Name].readOnly }
