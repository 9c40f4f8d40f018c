package oci

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/opencontainers/runtime-spec/specs-go/features"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime/footprint"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
	"github.com/pinnace-k8s/pinnace/internal/runtime/userns"
)

// A pod with a user namespace has a porch: a folder in /run that holds that namespace and its containers' roots. Runc
// must reach those as the pod's root, who may not enter the data folder.
const (
	porchParent       = "/run"
	userNamespaceFile = "users"
	// layersDir, in a bundle, shows the image's layers with the pod's ids while the root is being mounted.
	layersDir = "layers"
)

// checkPodUsers says why no pod can have a user namespace.
func (n *node) checkPodUsers() error {
	if userns.Nested() {
		return errors.New("a rootless node cannot give a pod a user namespace of its own: remove hostUsers: false, or run Pinnace with sudo")
	}
	var offered features.Features
	output, _ := exec.Command(n.runc, "features").Output()
	_ = json.Unmarshal(output, &offered) // An old runtime has no such command.
	if linux := offered.Linux; linux == nil || linux.MountExtensions == nil || linux.MountExtensions.IDMap == nil {
		return fmt.Errorf("hostUsers: false needs ID-mapped mounts, which %s lacks: install runc 1.2 or crun 1.9, or later", n.runc)
	}
	return nil
}

// spawnMonitor starts the monitor in the pod's new namespaces. A pod's own user namespace must own those, but the
// monitor stays outside it, since it runs runc.
func (n *node) spawnMonitor(s *sandbox) (pid int, err error) {
	users := s.record.Users
	if users.Count == 0 {
		return s.monitor.Spawn(s.record.namespaceFlags())
	}
	if err := n.podUsersError(); err != nil {
		return 0, err
	}
	ids := []syscall.SysProcIDMap{{HostID: int(users.First), Size: int(users.Count)}}
	founder := &exec.Cmd{Path: "/proc/self/exe", Args: []string{monitor.PausePath}, SysProcAttr: &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | s.record.namespaceFlags(), UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true,
		Pdeathsig: unix.SIGKILL,
	}}
	goruntime.LockOSThread()
	defer goruntime.UnlockOSThread()
	if err := founder.Start(); err != nil {
		return 0, fmt.Errorf("make the pod's user namespace: %w; the sysctl user.max_user_namespaces must allow one more", err)
	}
	defer func() { _, _ = founder.Process.Kill(), founder.Wait() }()
	namespaces := fmt.Sprintf("/proc/%d/ns/", founder.Process.Pid)
	if err := s.buildPorch(namespaces + "user"); err != nil {
		return 0, err
	}
	for _, kind := range []string{"net", "uts", "ipc"} {
		leave, err := visitNamespace(namespaces, kind)
		if err != nil {
			return 0, err
		}
		defer leave()
	}
	return s.monitor.Spawn(0)
}

// visitNamespace moves the calling thread, which must be locked, into one of the namespaces in a folder of /proc.
func visitNamespace(folder, kind string) (leave func(), err error) {
	there, err := os.Open(folder + kind)
	if err != nil {
		return nil, err
	}
	defer there.Close()
	home, err := os.Open("/proc/thread-self/ns/" + kind)
	if err != nil {
		return nil, err
	}
	if err := unix.Setns(int(there.Fd()), 0); err != nil {
		return nil, errors.Join(os.NewSyscallError("setns", err), home.Close())
	}
	return func() {
		defer home.Close()
		if unix.Setns(int(home.Fd()), 0) != nil {
			goruntime.LockOSThread() // No other goroutine may ever get this thread.
		}
	}, nil
}

func (s *sandbox) buildPorch(userNamespace string) error {
	root, held := int(s.record.Users.First), filepath.Join(s.porch, userNamespaceFile)
	return cmp.Or(
		os.MkdirAll(s.porch, 0o700), os.Chmod(filepath.Dir(s.porch), 0o711), os.Chown(s.porch, root, root), os.WriteFile(held, nil, 0o600),
		os.NewSyscallError("keep the user namespace", unix.Mount(userNamespace, held, "", unix.MS_BIND, "")),
	)
}

// leavePorch succeeds if the entry is not there.
func (s *sandbox) leavePorch(entry string) error {
	path := filepath.Join(s.porch, entry)
	if _, err := os.Lstat(path); err != nil {
		return nil
	}
	return cmp.Or(footprint.Unmount(path), os.Remove(path))
}

func (s *sandbox) removePorch() (failure error) {
	entries, _ := os.ReadDir(s.porch)
	for _, entry := range entries {
		failure = errors.Join(failure, s.leavePorch(entry.Name()))
	}
	return cmp.Or(failure, s.leavePorch("."))
}

// mountRoot shows the layers to a pod with a user namespace as if they were its own users'. Nothing is copied.
func (c *container) mountRoot(layers []string) error {
	if c.sandbox.record.Users.Count == 0 || len(layers) == 0 {
		return mountRoot(c.bundle(), layers)
	}
	view := filepath.Join(c.bundle(), layersDir)
	if err := mountMapped(filepath.Dir(layers[0]), view, filepath.Join(c.sandbox.porch, userNamespaceFile)); err != nil {
		return fmt.Errorf("map the image's ids to the pod's: %w; hostUsers: false needs Linux 6.3, and a --dir on ext4, XFS, Btrfs or tmpfs", err)
	}
	mapped := make([]string, len(layers))
	for i, layer := range layers {
		mapped[i] = filepath.Join(view, filepath.Base(layer))
	}
	return errors.Join(mountRoot(c.bundle(), mapped), footprint.Unmount(view))
}

func mountMapped(source, target, userNamespace string) error {
	users, err := os.Open(userNamespace)
	if err != nil {
		return err
	}
	defer users.Close()
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	mapping := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP | unix.MOUNT_ATTR_RDONLY, Propagation: unix.MS_PRIVATE, Userns_fd: uint64(users.Fd())}
	if err := cmp.Or(unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, mapping), os.Mkdir(target, 0o700)); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// joinPodUsers puts a container into its pod's user namespace, if there is one. What is bound into it has its ids
// mapped, so files on the node keep the owners that the pod sees, whichever range it has.
func (s *sandbox) joinPodUsers(spec *specs.Spec, id, bundle string) error {
	users := s.record.Users
	if users.Count == 0 {
		return nil
	}
	ids, root := []specs.LinuxIDMapping{{HostID: users.First, Size: users.Count}}, filepath.Join(bundle, rootDir)
	for _, id := range append([]uint32{spec.Process.User.UID}, spec.Process.User.AdditionalGids...) {
		if id >= users.Count {
			return fmt.Errorf("with hostUsers: false, user and group ids must be below %d, and %d is not", users.Count, id)
		}
	}
	spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: specs.UserNamespace, Path: filepath.Join(s.porch, userNamespaceFile)})
	spec.Linux.UIDMappings, spec.Linux.GIDMappings, spec.Linux.Sysctl = ids, ids, s.record.Sysctls
	for i, m := range spec.Mounts {
		if m.Type == "bind" && !inside(root, m.Source) && id != pauseID {
			spec.Mounts[i].UIDMappings, spec.Mounts[i].GIDMappings, spec.Mounts[i].Options = ids, ids, append(m.Options, "idmap")
		}
	}
	spec.Root.Path = filepath.Join(s.porch, id)
	return cmp.Or(
		giveRoot(bundle, int(users.First)), os.Mkdir(spec.Root.Path, 0o700),
		os.NewSyscallError("bind the root", unix.Mount(root, spec.Root.Path, "", unix.MS_BIND, "")),
	)
}

// giveRoot hands the root folder, and the folders that this process has made in it, to the pod's root.
func giveRoot(bundle string, owner int) error {
	return fs.WalkDir(os.DirFS(filepath.Join(bundle, upperDir)), ".", func(name string, _ fs.DirEntry, _ error) error {
		path := filepath.Join(bundle, rootDir, name)
		info, err := os.Lstat(path)
		if err != nil || info.Sys().(*syscall.Stat_t).Uid != 0 {
			return err
		}
		return os.Lchown(path, owner, owner)
	})
}
