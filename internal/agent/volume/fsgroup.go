package volume

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// ApplyFSGroup gives a volume's files to the pod's fsGroup, if it has one. Links are not followed.
func ApplyFSGroup(dir string, pod *corev1.Pod) error {
	group := fsGroup(pod)
	if group == noOwner {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Stat(".")
	if err != nil {
		return err
	}
	lazy := ptr.Deref(pod.Spec.SecurityContext.FSGroupChangePolicy, "") == corev1.FSGroupChangeOnRootMismatch
	if lazy && groupOf(info) == group && info.Mode() == groupMode(info) {
		return nil
	}
	if err := giveTree(root, ".", group); err != nil {
		return fmt.Errorf("cannot apply fsGroup: %w", err)
	}
	return nil
}

func groupMode(info fs.FileInfo) fs.FileMode {
	if info.IsDir() {
		return info.Mode() | 0o770 | fs.ModeSetgid
	}
	return info.Mode() | 0o660
}

// giveTree does a folder last, so that a top folder that matches shows that the whole walk was made.
func giveTree(root *os.Root, name string, group int) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	if info.IsDir() {
		dir, err := root.Open(name)
		if err != nil {
			return err
		}
		children, err := dir.Readdirnames(-1)
		if err = errors.Join(err, dir.Close()); err != nil {
			return err
		}
		for _, child := range children {
			// Another pod may be removing files.
			if err := giveTree(root, path.Join(name, child), group); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	if groupOf(info) == group && info.Mode() == groupMode(info) {
		return nil
	}
	if err := root.Lchown(name, noOwner, group); err != nil || info.Mode().Type() == fs.ModeSymlink {
		return err
	}
	return root.Chmod(name, groupMode(info))
}
