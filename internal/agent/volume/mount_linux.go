package volume

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// mountMemory does nothing if dir is a mount point already.
func mountMemory(dir string, group int, size int64) error {
	if mounted, err := mountinfo.Mounted(dir); err != nil || mounted {
		return err
	}
	options := fmt.Sprintf("size=%d,mode=1777", size)
	if group != noOwner {
		options = fmt.Sprintf("size=%d,mode=3777,gid=%d", size, group)
	}
	return os.NewSyscallError("mount tmpfs", unix.Mount("tmpfs", dir, "tmpfs", 0, options))
}

// pinSubPath binds a path inside a volume to pin. Containers can rewrite the volume meanwhile, so the kernel resolves
// the path once, refusing to leave the volume, and it is the open file that is bound and never the name.
func pinSubPath(volume, subPath, pin string) error {
	root, err := os.OpenRoot(volume)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Lstat(subPath); errors.Is(err, fs.ErrNotExist) {
		if err := makeLikeRoot(root, subPath); err != nil {
			return err
		}
	}
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(int(dir.Fd()), subPath, how)
	for errors.Is(err, unix.EAGAIN) { // a rename or mount somewhere got in the way
		fd, err = unix.Openat2(int(dir.Fd()), subPath, how)
	}
	if errors.Is(err, unix.EXDEV) {
		return fmt.Errorf("%q leads out of the volume", subPath)
	} else if err != nil {
		return &fs.PathError{Op: "open", Path: subPath, Err: err}
	}
	defer unix.Close(fd)
	return bind(fmt.Sprintf("/proc/self/fd/%d", fd), pin)
}

// makeLikeRoot makes the missing folders of a path with the mode of the volume itself.
func makeLikeRoot(root *os.Root, subPath string) error {
	info, err := root.Stat(".")
	if err != nil {
		return err
	}
	made := ""
	for part := range strings.SplitSeq(filepath.Clean(subPath), "/") {
		made = filepath.Join(made, part)
		if err := root.Mkdir(made, 0o700); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return err
		}
		// Through a handle, since a container could swap the name for a link before a chmod by name.
		dir, err := root.OpenFile(made, os.O_RDONLY|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		if err := errors.Join(dir.Chmod(info.Mode()), dir.Close()); err != nil {
			return err
		}
	}
	return nil
}

func bind(source, target string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if err := unmountBelow(target); err != nil {
		return err
	}
	if err := os.Remove(target); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o750); err != nil {
		return err
	}
	if info.IsDir() {
		err = os.Mkdir(target, 0o750)
	} else {
		err = os.WriteFile(target, nil, 0o600)
	}
	if err != nil {
		return err
	}
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return os.NewSyscallError("bind mount", err)
	}
	// As a peer of the source, unmounting what later appears below the target would unmount the host's own.
	return os.NewSyscallError("mount", unix.Mount("", target, "", unix.MS_SLAVE, ""))
}

// unmountBelow removes the mounts at and below a path, the deepest first, except in the spared folders of it.
func unmountBelow(path string, spared ...string) error {
	path, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// One mount can hide another, so the list is read until it is empty.
	for range 8 {
		mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(path))
		for _, folder := range spared {
			mounts = slices.DeleteFunc(mounts, func(m *mountinfo.Info) bool { return strings.HasPrefix(m.Mountpoint, filepath.Join(path, folder)+"/") })
		}
		if err != nil || len(mounts) == 0 {
			return err
		}
		slices.SortStableFunc(mounts, func(a, b *mountinfo.Info) int { return len(b.Mountpoint) - len(a.Mountpoint) })
		for _, mount := range mounts {
			err := unix.Unmount(mount.Mountpoint, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
			if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
				return &fs.PathError{Op: "unmount", Path: mount.Mountpoint, Err: err}
			}
		}
	}
	return fmt.Errorf("mounts keep appearing below %s", path)
}
