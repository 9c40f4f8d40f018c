package footprint

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Unmount succeeds if nothing is mounted there.
func Unmount(target string) error {
	err := unix.Unmount(target, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	if err == nil || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
		return nil
	}
	return fmt.Errorf("unmount %s: %w", target, err)
}

// UnmountBelow takes the pods' volumes too. It spares the node's folder and those directly in it, which the user may
// have put on disks of their own.
func UnmountBelow(dir string) error {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	for _, mount := range slices.Backward(mounts) {
		if mount.Mountpoint != dir && filepath.Dir(mount.Mountpoint) != dir {
			err = errors.Join(err, Unmount(mount.Mountpoint))
		}
	}
	if err == nil && boundOntoItself(dir) {
		return Unmount(dir)
	}
	return err
}
