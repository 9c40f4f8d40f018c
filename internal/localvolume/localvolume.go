// Package localvolume is what the built-in provisioner and the nodes agree on.
//
// A volume is a folder that its node makes when a pod first mounts it. To have it removed, the provisioner puts an
// annotation on the Node, and the node answers in the same annotation. A node needs no right beyond a kubelet's.
package localvolume

import (
	"iter"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/pinnace-k8s/pinnace/internal/nodedir"
)

const (
	// Provisioner is the name by which a StorageClass asks for these volumes.
	Provisioner = "storage.pinnace/local"
	// ClassName is the name of the built-in StorageClass.
	ClassName = "pinnace-local"
	// Folder, in a node's folder, holds a folder for each volume.
	Folder = "volumes"

	// DefaultAnnotation marks a default StorageClass.
	DefaultAnnotation     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultAnnotation = "storageclass.beta.kubernetes.io/is-default-class"

	removalPrefix = "remove.storage.pinnace/"
)

// The states of a removal. Any other value is the reason why the node's last try failed.
const (
	Requested = "requested"
	Removed   = "removed"
)

// RemovalKey is the annotation of a Node that holds the state of a volume's removal.
func RemovalKey(volume string) string { return removalPrefix + volume }

// Removals yields the volumes and states of a node's removals.
func Removals(node *corev1.Node) iter.Seq2[string, string] {
	return func(yield func(volume, state string) bool) {
		for key, state := range node.Annotations {
			if volume, found := strings.CutPrefix(key, removalPrefix); found && !yield(volume, state) {
				return
			}
		}
	}
}

// Path is the path in the PersistentVolume of this name.
func Path(volume string) string { return path.Join(nodedir.Kubelet, Folder, volume) }

// Owns reports whether a volume is one of the built-in provisioner's.
func Owns(v *corev1.PersistentVolume) bool {
	return v.Annotations[volumehelpers.AnnDynamicallyProvisioned] == Provisioner && v.Spec.Local != nil && v.Spec.Local.Path == Path(v.Name)
}

// Class returns the built-in StorageClass.
func Class() *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: ClassName, Annotations: map[string]string{DefaultAnnotation: "true"}},
		Provisioner: Provisioner, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer), AllowVolumeExpansion: new(true),
	}
}

// DefaultClass returns the newest of the default classes, which are given in order of name, or nil. The built-in class
// loses to any other.
func DefaultClass(classes []*storagev1.StorageClass) *storagev1.StorageClass {
	var best *storagev1.StorageClass
	for _, class := range classes {
		if class.Annotations[DefaultAnnotation] != "true" && class.Annotations[betaDefaultAnnotation] != "true" {
			continue
		}
		if best == nil || best.Name == ClassName || class.Name != ClassName && best.CreationTimestamp.Before(&class.CreationTimestamp) {
			best = class
		}
	}
	return best
}
