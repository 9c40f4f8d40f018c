// Package csivolume is what the attach/detach controller and the nodes agree on about CSI volumes.
package csivolume

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

const uniquePrefix = "kubernetes.io/csi/"

// ID names a volume in the whole cluster.
type ID struct{ Driver, Handle string }

// Of returns the ID of a PersistentVolume that has a CSI source.
func Of(v *corev1.PersistentVolume) ID { return ID{v.Spec.CSI.Driver, v.Spec.CSI.VolumeHandle} }

// Parse undoes UniqueName. It reports false for the volumes of other plugins.
func Parse(name corev1.UniqueVolumeName) (ID, bool) {
	rest, isCSI := strings.CutPrefix(string(name), uniquePrefix)
	driver, handle, whole := strings.Cut(rest, "^")
	return ID{driver, handle}, isCSI && whole
}

// UniqueName is the volume's name in a Node's status.
func (id ID) UniqueName() corev1.UniqueVolumeName {
	return corev1.UniqueVolumeName(uniquePrefix + id.Driver + "^" + id.Handle)
}

// AttachmentName is the name of the volume's VolumeAttachment for a node.
func (id ID) AttachmentName(node string) string {
	return fmt.Sprintf("csi-%x", sha256.Sum256([]byte(id.Handle+id.Driver+node)))
}

// DriverSpec returns the spec of a CSIDriver, which is empty if there is no such object.
func DriverSpec(ctx context.Context, c client.Interface, name string) (storagev1.CSIDriverSpec, error) {
	driver, err := client.CSIDrivers.On(c).Get(ctx, "", name)
	switch {
	case apierrors.IsNotFound(err):
		return storagev1.CSIDriverSpec{}, nil
	case err != nil:
		return storagev1.CSIDriverSpec{}, err
	}
	return driver.Spec, nil
}

// NeedsAttachment reports whether a driver's persistent volumes must be attached before they are mounted.
func NeedsAttachment(driver storagev1.CSIDriverSpec) bool {
	return ptr.Deref(driver.AttachRequired, true)
}
