package csi

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// tearDown keeps the record until the last call has succeeded, so that a crash at any point leads to the same calls.
func (a *attempt) tearDown(ctx context.Context) error {
	a.reason, a.step = "FailedUnmount", "UnmountVolume.TearDown"
	m := a.manager
	if a.recorded {
		if over, err := a.podIsOver(ctx); !over {
			return err
		}
		if err := a.unpublish(ctx); err != nil {
			return err
		}
		if err := a.unstage(ctx); err != nil {
			return err
		}
		if err := removeEmpty(filepath.Join(a.folder(m.Dir), recordFile)); err != nil {
			return err
		}
	}
	m.mu.Lock()
	if delete(a.shared.uses, a.folder(m.Dir)); len(a.shared.uses) == 0 {
		delete(m.volumes, a.ID)
	}
	m.mu.Unlock()
	m.reports.Add(struct{}{})
	m.Wake(a.Pod.UID)
	return nil
}

func (a *attempt) podIsOver(ctx context.Context) (bool, error) {
	pod, err := client.Pods.On(a.manager.Client).Get(ctx, a.Pod.Namespace, a.Pod.Name)
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return err == nil && (pod.UID != a.Pod.UID || pod.DeletionTimestamp != nil || podlife.Finished(pod)), err
}

func (a *attempt) unpublish(ctx context.Context) error {
	if err := a.needDriver(); err != nil {
		return err
	}
	target := a.target(a.manager.Dir)
	if err := call(ctx, a, a.driver.NodeUnpublishVolume, &spec.NodeUnpublishVolumeRequest{VolumeId: a.Handle, TargetPath: a.driver.plugin.Path(target)}); err != nil {
		return err
	}
	if a.Block {
		defer os.Remove(filepath.Dir(target)) // it stays while other pods have the device
	}
	return checkGone(target)
}

func (a *attempt) unstage(ctx context.Context) error {
	if !a.stages() || a.othersRecorded() {
		return nil
	}
	a.step, a.shared.staged = "UnmountVolume.UnmountDevice", false
	if err := call(ctx, a, a.driver.NodeUnstageVolume, &spec.NodeUnstageVolumeRequest{VolumeId: a.Handle, StagingTargetPath: a.stagingPath()}); err != nil {
		return err
	}
	staging := a.staging(a.manager.Dir)
	if !a.Block {
		defer os.Remove(filepath.Dir(staging)) // it stays if the driver keeps files there
	}
	return checkGone(staging)
}

func (a *attempt) othersRecorded() bool {
	a.manager.mu.Lock()
	defer a.manager.mu.Unlock()
	for _, other := range a.shared.uses {
		if other != a.use && other.recorded {
			return true
		}
	}
	return false
}

// checkGone removes the mount point that a driver has left, but never anything in it.
func checkGone(path string) error {
	if err := removeEmpty(path); err != nil {
		return fmt.Errorf("the driver reported success, but left a mount or files that may be data: %w; unmount or move them", err)
	}
	return nil
}
