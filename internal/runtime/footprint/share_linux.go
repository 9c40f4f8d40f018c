package footprint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Share makes a node's folder a shared mount, if it is not on one, by binding it onto itself. UnmountBelow undoes it.
func Share(dir string) error {
	dir, err := RealPath(dir)
	if err != nil {
		return err
	}
	holders, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return !within(m.Mountpoint, dir), false })
	if err != nil || len(holders) == 0 {
		return err
	}
	slices.SortStableFunc(holders, func(a, b *mountinfo.Info) int { return len(a.Mountpoint) - len(b.Mountpoint) })
	holder := holders[len(holders)-1]
	if strings.Contains(holder.Optional, "shared:") {
		return nil
	}
	if holder.Mountpoint != dir {
		err = bindOntoItself(dir, holder)
	}
	if err == nil {
		err = unix.Mount("", dir, "", unix.MS_SHARED|unix.MS_REC, "")
	}
	if err != nil {
		return fmt.Errorf("cannot make %s a shared mount: %w; run `mount --make-rshared %s`", dir, err, holder.Mountpoint)
	}
	return nil
}

// bindOntoItself copies the pods' mounts, and removes the originals, which would keep their folders from being deleted.
func bindOntoItself(dir string, holder *mountinfo.Info) error {
	covered, err := os.Open(dir) // the only way to them afterwards
	if err != nil {
		return err
	}
	defer covered.Close()
	if err := unix.Mount(dir, dir, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	for _, mount := range mounts {
		if mount.Parent == holder.ID && mount.Mountpoint != dir && filepath.Dir(mount.Mountpoint) != dir {
			err = errors.Join(err, Unmount(fmt.Sprintf("/proc/self/fd/%d%s", covered.Fd(), strings.TrimPrefix(mount.Mountpoint, dir))))
		}
	}
	return err
}

// boundOntoItself tells Share's mount from a disk that the user has put there.
func boundOntoItself(dir string) bool {
	mounts, _ := mountinfo.GetMounts(mountinfo.ParentsFilter(dir))
	return slices.ContainsFunc(mounts, func(mount *mountinfo.Info) bool {
		return mount.Mountpoint == dir && slices.ContainsFunc(mounts, func(parent *mountinfo.Info) bool {
			return parent.ID == mount.Parent && parent.Major == mount.Major && parent.Minor == mount.Minor &&
				mount.Root == filepath.Join(parent.Root, strings.TrimPrefix(dir, parent.Mountpoint))
		})
	})
}

func within(dir, path string) bool {
	rest, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rest)
}
