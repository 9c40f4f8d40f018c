package oci

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/mountinfo"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/userns"
)

const (
	rootDir  = "rootfs"
	upperDir = "upper"
)

// mountRoot stacks a writable folder on an image's layers, topmost first.
func mountRoot(bundle string, layers []string) error {
	root, upper, work := filepath.Join(bundle, rootDir), filepath.Join(bundle, upperDir), filepath.Join(bundle, "work")
	if err := cmp.Or(os.Mkdir(root, 0o700), os.Mkdir(work, 0o700), os.Mkdir(upper, 0o700), os.Chmod(upper, 0o755)); err != nil {
		return err
	}
	if len(layers) == 0 {
		layers = []string{root} // Overlayfs needs a lower folder, and this one is empty.
	}
	// Paths through /proc are short enough for deep images to fit in the options, and have no commas or colons.
	var paths []string
	for _, dir := range append([]string{upper, work}, layers...) {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("open %s: %w; remove the image, and load or pull it again", dir, err)
		}
		defer unix.Close(fd)
		paths = append(paths, fmt.Sprintf("/proc/self/fd/%d", fd))
	}
	options := fmt.Sprintf("index=off,upperdir=%s,workdir=%s,lowerdir=%s", paths[0], paths[1], strings.Join(paths[2:], ":"))
	if userns.Nested() {
		options += ",userxattr"
	}
	if len(options) > os.Getpagesize()-16 {
		return fmt.Errorf("the image has %d layers, more than overlayfs can mount: build it with fewer", len(layers))
	}
	// A root never outlives a reboot, so syncing it is a waste, and without "volatile" its unmount syncs the whole disk.
	err := unix.Mount("overlay", root, "overlay", 0, options+",volatile")
	if errors.Is(err, unix.EINVAL) { // Before Linux 5.10.
		err = unix.Mount("overlay", root, "overlay", 0, options)
	}
	if err != nil {
		return fmt.Errorf("mount the image with overlayfs: %w; `dmesg` tells why. A --dir on ext4, XFS or Btrfs is known to work, and without root Linux 5.11 is needed", err)
	}
	return nil
}

func procMount() specs.Mount {
	return specs.Mount{Destination: "/proc", Type: "proc", Source: "proc", Options: []string{"nosuid", "noexec", "nodev"}}
}

func devMount() specs.Mount {
	return specs.Mount{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "strictatime", "mode=755", "size=64m"}}
}

func bind(source, destination string, options ...string) specs.Mount {
	return specs.Mount{Destination: destination, Type: "bind", Source: source, Options: append([]string{"rbind"}, options...)}
}

func access(readOnly bool) string {
	if readOnly {
		return "ro"
	}
	return "rw"
}

func (s *sandbox) standardMounts(security runtime.Security) []specs.Mount {
	shm, system := filepath.Join(s.dir, shmDir), access(!security.Privileged)
	if s.record.HostIPC {
		shm = "/dev/shm"
	}
	mounts := []specs.Mount{
		procMount(),
		devMount(),
		{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"}},
		{Destination: "/dev/mqueue", Type: "mqueue", Source: "mqueue", Options: []string{"nosuid", "noexec", "nodev"}},
		{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: []string{"nosuid", "noexec", "nodev", system}},
		{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup", Options: []string{"nosuid", "noexec", "nodev", "relatime", system}},
		bind(shm, "/dev/shm", "rprivate"),
	}
	for _, name := range sharedEtcFiles {
		mounts = append(mounts, bind(filepath.Join(s.dir, name), "/etc/"+name, "rprivate", access(security.ReadOnlyRoot)))
	}
	return mounts
}

// addImageVolumes makes the image's volumes that no mount covers. Under a read-only root each is bound onto itself,
// which keeps it writable.
func addImageVolumes(spec *specs.Spec, root string, volumes []string, mounts []runtime.Mount) error {
	for _, volume := range volumes {
		volume = path.Join("/", volume)
		covers := func(m runtime.Mount) bool { return inside(path.Join("/", m.ContainerPath), volume) }
		if volume == "/" || slices.ContainsFunc(mounts, covers) {
			continue
		}
		dir, err := securejoin.SecureJoin(root, volume)
		if err == nil {
			err = os.MkdirAll(dir, 0o755)
		}
		if err != nil {
			return fmt.Errorf("make the image's volume %s: %w", volume, err)
		}
		if spec.Root.Readonly && dir != root {
			spec.Mounts = append(spec.Mounts, bind(dir, volume, "rprivate", "rw"))
		}
	}
	return nil
}

// addMounts lets each mount replace a standard one, and puts parents before their children.
func addMounts(spec *specs.Spec, mounts []runtime.Mount) error {
	for _, m := range mounts {
		source, err := filepath.Abs(m.HostPath)
		if err == nil {
			source, err = filepath.EvalSymlinks(source)
		}
		if err != nil {
			return fmt.Errorf("mount at %s: %w", m.ContainerPath, err)
		}
		destination, propagation := path.Join("/", m.ContainerPath), "rprivate"
		switch m.Propagation {
		case runtime.PropagationHostToContainer:
			propagation, err = "rslave", checkPropagation(source, "shared:", "master:")
			spec.Linux.RootfsPropagation = cmp.Or(spec.Linux.RootfsPropagation, propagation)
		case runtime.PropagationBidirectional:
			propagation, err = "rshared", checkPropagation(source, "shared:")
			spec.Linux.RootfsPropagation = propagation
		}
		if err != nil {
			return err
		}
		mount := bind(source, destination, propagation, access(m.ReadOnly))
		mount.Options = append(mount.Options, restrictions(source)...)
		if m.ReadOnly && m.RecursiveReadOnly {
			mount.Options = append(mount.Options, "rro")
		}
		spec.Mounts = slices.DeleteFunc(spec.Mounts, func(other specs.Mount) bool {
			return other.Destination == destination || destination == "/dev" && other.Type != "bind" && path.Dir(other.Destination) == "/dev"
		})
		spec.Mounts = append(spec.Mounts, mount)
	}
	slices.SortStableFunc(spec.Mounts, func(a, b specs.Mount) int {
		return strings.Count(a.Destination, "/") - strings.Count(b.Destination, "/")
	})
	return nil
}

// restrictions are those of the mount that holds source. runc lifts the ones that it is not given.
func restrictions(source string) (options []string) {
	var info unix.Statfs_t
	_ = unix.Statfs(source, &info) // a source that cannot be read fails the mount
	for option, flag := range map[string]uint64{"nosuid": unix.ST_NOSUID, "nodev": unix.ST_NODEV, "noexec": unix.ST_NOEXEC} {
		if uint64(info.Flags)&flag != 0 {
			options = append(options, option)
		}
	}
	return options
}

// checkPropagation requires one of the tags on the mount that holds source.
func checkPropagation(source string, tags ...string) error {
	parents, err := mountinfo.GetMounts(mountinfo.ParentsFilter(source))
	if err != nil {
		return err
	}
	holder := &mountinfo.Info{}
	for _, parent := range parents {
		if inside(parent.Mountpoint, source) && len(parent.Mountpoint) >= len(holder.Mountpoint) {
			holder = parent
		}
	}
	if slices.ContainsFunc(tags, func(tag string) bool { return strings.Contains(holder.Optional, tag) }) {
		return nil
	}
	return fmt.Errorf("path %q is mounted on %q but it is not a shared mount: run `mount --make-rshared %s`", source, holder.Mountpoint, holder.Mountpoint)
}

func inside(dir, file string) bool {
	relative, err := filepath.Rel(dir, file)
	return err == nil && filepath.IsLocal(relative)
}
