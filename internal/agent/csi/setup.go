package csi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/volume"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/csivolume"
)

// republishInterval is for drivers that refresh a volume's contents, and have no way to send word.
const republishInterval = time.Minute

// errNotAttached is no failure: the attach/detach controller reports those, and the Node's status brings the next try.
var errNotAttached = errors.New("the volume is not attached yet")

func (a *attempt) setUp(ctx context.Context) error {
	a.reason, a.step = "FailedMount", "MountVolume.SetUp"
	policy, err := csivolume.DriverSpec(ctx, a.manager.Client, a.Driver)
	if err != nil {
		return err
	}
	republishes := ptr.Deref(policy.RequiresRepublish, false)
	if !a.wasReady || republishes && (a.askedAgain || a.failures > 0 || !time.Now().Before(a.republishAt)) {
		if err := a.publish(ctx, policy); errors.Is(err, errNotAttached) {
			return nil
		} else if err != nil {
			return err
		}
		a.republishAt = time.Now().Add(republishInterval)
	}
	if republishes {
		a.manager.due.AddAt(a.ID, a.republishAt)
	}
	// A volume that grew while no pod had it does so before the containers start, but a failure does not hold them up.
	err = a.expand(ctx)
	if !a.wasReady {
		a.manager.mu.Lock()
		a.ready = true
		a.manager.mu.Unlock()
		a.manager.Wake(a.Pod.UID)
	}
	return err
}

func (a *attempt) publish(ctx context.Context, policy storagev1.CSIDriverSpec) error {
	if err := a.checkLifecycle(policy); err != nil {
		return err
	}
	attached := !a.Inline && csivolume.NeedsAttachment(policy)
	var attachment map[string]string
	if attached {
		var err error
		if attachment, err = a.awaitAttachment(ctx); err != nil {
			return err
		}
	}
	if err := a.needDriver(); err != nil {
		return err
	}
	request, err := a.publishRequest(ctx, policy)
	if err != nil {
		return err
	}
	request.PublishContext = attachment
	dir := a.manager.Dir
	if !a.recorded {
		a.Attached = attached
		if err := a.save(dir); err != nil {
			return err
		}
		a.recorded = true
	}
	if err := a.stage(ctx, request); err != nil {
		return err
	}
	a.step = "MountVolume.SetUp"
	if err := os.MkdirAll(filepath.Dir(a.target(dir)), 0o750); err != nil {
		return err
	}
	if err := call(ctx, a, a.driver.NodePublishVolume, request); err != nil || a.wasReady {
		return err
	}
	if _, err := os.Stat(a.target(dir)); err != nil {
		return fmt.Errorf("the driver reported success, but: %w; its pod must mount the kubelet's folders with mountPropagation: Bidirectional", err)
	}
	if a.ownedByNode(policy, request) {
		// A file server may refuse root, and still serve the pod.
		if err := volume.ApplyFSGroup(a.target(dir), a.wish.Pod); err != nil {
			a.manager.Events.Warning(a.Pod, "FailedFSGroup", "Volume %q is mounted, but: %v", a.Name, err)
		}
	}
	a.Published = true
	return a.save(dir)
}

func (a *attempt) checkLifecycle(policy storagev1.CSIDriverSpec) error {
	mode := storagev1.VolumeLifecyclePersistent
	if a.Inline {
		mode = storagev1.VolumeLifecycleEphemeral
	}
	if slices.Contains(policy.VolumeLifecycleModes, mode) || len(policy.VolumeLifecycleModes) == 0 && !a.Inline {
		return nil
	}
	return fmt.Errorf("volume mode %q not supported by driver %s; it needs a CSIDriver that lists it in volumeLifecycleModes", mode, a.Driver)
}

// awaitAttachment returns what the attacher has to tell the driver. The volume is reported as in use first, after
// which it cannot be detached unseen.
func (a *attempt) awaitAttachment(ctx context.Context) (map[string]string, error) {
	m := a.manager
	m.mu.Lock()
	a.attaches = true
	m.mu.Unlock()
	node, err := m.reportUse(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(node.Status.VolumesAttached, func(v corev1.AttachedVolume) bool { return v.Name == a.UniqueName() }) {
		return nil, errNotAttached
	}
	attachment, err := client.VolumeAttachments.On(m.Client).GetLatest(ctx, "", a.AttachmentName(m.Node))
	if err != nil {
		return nil, err
	}
	if !attachment.Status.Attached || attachment.DeletionTimestamp != nil {
		return nil, fmt.Errorf("VolumeAttachment %s is being detached", attachment.Name)
	}
	return attachment.Status.AttachmentMetadata, nil
}

func (a *attempt) stages() bool {
	return !a.Inline && a.driver.can(spec.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME)
}

// stagingPath is in the driver's terms, and empty if it does not stage.
func (a *attempt) stagingPath() string {
	if !a.stages() {
		return ""
	}
	return a.driver.plugin.Path(a.staging(a.manager.Dir))
}

func (a *attempt) stage(ctx context.Context, publication *spec.NodePublishVolumeRequest) error {
	if !a.stages() || a.shared.staged || a.wasReady {
		return nil
	}
	a.step = "MountVolume.MountDevice"
	source := a.source()
	secrets, err := a.secret(ctx, source.NodeStageSecretRef)
	if err = errors.Join(err, os.MkdirAll(a.staging(a.manager.Dir), 0o750)); err != nil {
		return err
	}
	err = call(ctx, a, a.driver.NodeStageVolume, &spec.NodeStageVolumeRequest{
		VolumeId: a.Handle, StagingTargetPath: a.stagingPath(), VolumeCapability: publication.VolumeCapability,
		PublishContext: publication.PublishContext, VolumeContext: source.VolumeAttributes, Secrets: secrets,
	})
	a.shared.staged = err == nil
	return err
}

// ownedByNode reports whether the node, and not the driver or nobody, applies the pod's fsGroup.
func (a *attempt) ownedByNode(policy storagev1.CSIDriverSpec, request *spec.NodePublishVolumeRequest) bool {
	if a.Block || request.Readonly || a.driver.can(spec.NodeServiceCapability_RPC_VOLUME_MOUNT_GROUP) {
		return false
	}
	switch ptr.Deref(policy.FSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy) {
	case storagev1.FileFSGroupPolicy:
		return true
	case storagev1.NoneFSGroupPolicy:
		return false
	}
	return a.source().FSType != "" && (a.Inline || slices.ContainsFunc(a.wish.Volume.Spec.AccessModes, func(mode corev1.PersistentVolumeAccessMode) bool {
		return mode == corev1.ReadWriteOnce || mode == corev1.ReadWriteOncePod
	}))
}
