package volume

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/localvolume"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
)

// holdsFolder, in a pod's folder, has an empty file for each local PersistentVolume that the pod has set up.
const holdsFolder = "holds"

// placeLocal mounts nothing for a plain folder, so that the pod's own folder has no way into the data.
func (s *Set) placeLocal(pod *corev1.Pod, name string, v *corev1.PersistentVolume, readOnly bool) (string, error) {
	source, options := s.node.Resolve(v.Spec.Local.Path), v.Spec.MountOptions
	if localvolume.Owns(v) {
		if err := makeFolder(source, noOwner, 0); err != nil {
			return "", err
		}
		s.builtIn = true
	}
	info, err := os.Stat(source)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("path %q does not exist; create it on the node", v.Spec.Local.Path)
	} else if err != nil {
		return "", err
	}
	path, device := filepath.Join(s.dir, "volumes", name), info.Mode().Type() == fs.ModeDevice
	switch block := ptr.Deref(v.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock; {
	case block && device:
		return source, nil
	case block:
		return "", fmt.Errorf("path %q is not a block device; name one, or use volumeMode: Filesystem", v.Spec.Local.Path)
	case device:
		err = mountDevice(source, path, ptr.Deref(v.Spec.Local.FSType, ""), options)
	case !info.IsDir():
		err = fmt.Errorf("path %q is neither a folder nor a block device", v.Spec.Local.Path)
	case len(options) > 0:
		err = mountFolder(source, path, options)
	default:
		path = source
	}
	if err != nil {
		return "", err
	}
	return path, s.hold(v.Name, func() error {
		if readOnly || slices.Contains(options, "ro") {
			return nil
		}
		return ApplyFSGroup(path, pod)
	})
}

// hold calls prepare unless an earlier process has done so for this pod.
func (s *Set) hold(volume string, prepare func() error) error {
	file := filepath.Join(s.dir, holdsFolder, volume)
	if _, err := os.Stat(file); err == nil {
		return nil
	}
	if err := errors.Join(prepare(), os.MkdirAll(filepath.Dir(file), 0o750)); err != nil {
		return err
	}
	return os.WriteFile(file, nil, 0o600)
}

// UsesBuiltIn reports whether the set has a volume of the built-in provisioner.
func (s *Set) UsesBuiltIn() bool { return s.builtIn }

// RemoveBuiltIn deletes the data of one of the built-in provisioner's volumes. It refuses while a pod that was deleted
// by force may still write there, and while it would reach into another file system.
func RemoveBuiltIn(node nodedir.Dir, name string) error {
	pods, err := os.ReadDir(node.Join("pods"))
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if _, err := os.Stat(node.Join("pods", pod.Name(), holdsFolder, name)); err == nil {
			return fmt.Errorf("the pod with UID %s has not stopped yet", pod.Name())
		}
	}
	dir := node.Join(localvolume.Folder, name)
	if filepath.Base(dir) != name {
		return fmt.Errorf("%q is not the name of a volume", name)
	}
	if point, err := mountBelow(dir); err != nil {
		return err
	} else if point != "" {
		return fmt.Errorf("something is mounted at %s; unmount it", point)
	}
	return os.RemoveAll(dir)
}

// RemovePodFolder deletes a pod's folder, but nothing that is mounted in it.
func RemovePodFolder(dir string) error {
	if err := unmountBelow(dir); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
