package volume

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"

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

// giveTree goes on after a failure, and returns the first. It does a folder last, so that a top folder that matches
// shows that the whole walk was made.
func giveTree(root *os.Root, name string, group int) error {
	info, err := root.Lstat(name)
	if err == nil && info.IsDir() {
		err = giveChildren(root, name, group)
	}
	if info != nil {
		err = cmp.Or(err, give(root, name, info, group))
	}
	if errors.Is(err, fs.ErrNotExist) { // another pod may be removing files
		return nil
	}
	return err
}

func giveChildren(root *os.Root, name string, group int) error {
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pod may have put a pipe in its place
	if err != nil {
		return err
	}
	children, err := dir.Readdirnames(-1)
	err = cmp.Or(err, dir.Close())
	for _, child := range children {
		err = cmp.Or(err, giveTree(root, path.Join(name, child), group))
	}
	return err
}

func give(root *os.Root, name string, info fs.FileInfo, group int) error {
	if groupOf(info) == group && info.Mode() == groupMode(info) {
		return nil
	}
	if err := root.Lchown(name, noOwner, group); err != nil || info.Mode().Type() == fs.ModeSymlink {
		return err
	}
	return root.Chmod(name, groupMode(info))
}
