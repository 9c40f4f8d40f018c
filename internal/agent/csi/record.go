package csi

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/checkpoint"
	"github.com/pinnace-k8s/pinnace/internal/agent/volume"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/csivolume"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
)

const (
	recordFile    = "record.json"
	pluginsFolder = "plugins/kubernetes.io/csi"
)

// record is all that it takes to undo a use when the pod and its objects are gone. It is saved before the first call.
type record struct {
	csivolume.ID
	Pod  corev1.ObjectReference
	Name string // of the PersistentVolume, or of the inline volume

	Inline, Block       bool
	Attached, Published bool
}

func recordOf(request volume.DriverRequest) record {
	r := record{Pod: events.About(client.Pods.Resource, request.Pod)}
	if v := request.Volume; v != nil {
		r.ID, r.Name, r.Block = csivolume.Of(v), v.Name, ptr.Deref(v.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock
		return r
	}
	r.Name, r.Inline = request.Inline.Name, true
	r.ID = csivolume.ID{Driver: request.Inline.CSI.Driver, Handle: fmt.Sprintf("csi-%x", sha256.Sum256([]byte(string(r.Pod.UID)+r.Name)))}
	return r
}

// The paths are the kubelet's, since drivers mount only those parts of its folder.

func (r *record) folder(node nodedir.Dir) string {
	return node.Join("pods", string(r.Pod.UID), volume.DriversFolder, r.Name)
}

func (r *record) target(node nodedir.Dir) string {
	if r.Block {
		return node.Join(pluginsFolder, "volumeDevices", "publish", r.Name, string(r.Pod.UID))
	}
	return filepath.Join(r.folder(node), "mount")
}

func (r *record) staging(node nodedir.Dir) string {
	if r.Block {
		return node.Join(pluginsFolder, "volumeDevices", "staging", r.Name)
	}
	return node.Join(pluginsFolder, r.Driver, fmt.Sprintf("%x", sha256.Sum256([]byte(r.Handle))), "globalmount")
}

func (r *record) save(node nodedir.Dir) error {
	if err := os.MkdirAll(r.folder(node), 0o750); err != nil {
		return err
	}
	return checkpoint.Save(filepath.Join(r.folder(node), recordFile), r)
}

func readRecords(node nodedir.Dir) ([]record, error) {
	files, err := fs.Glob(os.DirFS(node.Join("pods")), "*/"+volume.DriversFolder+"/*/"+recordFile)
	records := make([]record, len(files))
	for i, file := range files {
		if records[i], err = checkpoint.Load[record](node.Join("pods", file), "the node will unmount that volume without its driver"); err != nil {
			return nil, err
		}
	}
	return records, err
}

// removeEmpty removes a file or an empty folder, and fails for a mount point, so it can never reach a volume's data.
func removeEmpty(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
