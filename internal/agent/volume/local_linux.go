package volume

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// mountFlags are the options that the kernel takes as flags, whatever the file system.
var mountFlags = map[string]uintptr{
	"defaults": 0, "rw": 0, "ro": unix.MS_RDONLY, "nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "noexec": unix.MS_NOEXEC,
	"noatime": unix.MS_NOATIME, "nodiratime": unix.MS_NODIRATIME, "relatime": unix.MS_RELATIME, "strictatime": unix.MS_STRICTATIME,
}

func parseOptions(options []string) (flags uintptr, rest string) {
	var others []string
	for option := range strings.SplitSeq(strings.Join(options, ","), ",") {
		if flag, known := mountFlags[option]; known {
			flags |= flag
		} else if option != "" {
			others = append(others, option)
		}
	}
	return flags, strings.Join(others, ",")
}

func mountFolder(source, target string, options []string) error {
	flags, rest := parseOptions(options)
	if rest != "" {
		return fmt.Errorf("the mountOptions %q do not apply to a folder; remove them from the PersistentVolume", rest)
	}
	if !Mounted(target) {
		if err := bind(source, target); err != nil {
			return err
		}
	}
	return os.NewSyscallError("remount", unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|flags, ""))
}

// mountDevice never formats: a device that cannot be mounted may hold data in another form.
func mountDevice(device, target, fsType string, options []string) error {
	if Mounted(target) {
		return nil
	}
	if err := os.MkdirAll(target, 0o750); err != nil {
		return err
	}
	flags, rest := parseOptions(options)
	fsType = cmp.Or(fsType, "ext4")
	if err := unix.Mount(device, target, fsType, flags, rest); err != nil {
		return fmt.Errorf("cannot mount %s as %s: %w; check fsType and mountOptions, or run mkfs if the device is new", device, fsType, err)
	}
	return nil
}

// Mounted reports whether something is known to be mounted at a path.
func Mounted(path string) bool {
	mounted, _ := mountinfo.Mounted(path)
	return mounted
}

// mountBelow returns a mount point at or below a path, or "".
func mountBelow(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(path))
	if len(mounts) == 0 {
		return "", err
	}
	return mounts[0].Mountpoint, nil
}

func groupOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Gid) }
