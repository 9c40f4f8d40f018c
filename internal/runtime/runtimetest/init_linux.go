package runtimetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
)

func init() {
	if os.Args[0] != initName {
		return
	}
	code, err := runInit(os.Args[1], os.Args[2:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "isolate the test:", err)
		code = 1
	}
	os.Exit(code)
}

// runInit is process 1: it furnishes the namespaces, runs the command, and reaps orphans until the command ends.
func runInit(encodedGroup string, command []string) (int, error) {
	var group cgroup.Group
	if err := json.Unmarshal([]byte(encodedGroup), &group); err != nil {
		return 0, err
	}
	// Nothing may be mounted until the mounts are private.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return 0, err
	}
	if err := errors.Join(
		unix.Mount("proc", "/proc", "proc", 0, ""),
		confineTo(group),
		unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"),
		unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""),
		netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}),
	); err != nil {
		return 0, err
	}
	child, err := syscall.ForkExec(command[0], command, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		return 0, err
	}
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
		if pid == child {
			return status.ExitStatus(), nil
		}
	}
}

// confineTo makes the group the root of all the cgroups that the children of this thread can see. Go keeps an init
// function on one thread.
func confineTo(group cgroup.Group) error {
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err := errors.Join(err, group.Enter(), unix.Unshare(unix.CLONE_NEWCGROUP)); err != nil {
		return err
	}
	for _, mount := range mounts {
		options := slices.DeleteFunc(strings.Split(mount.VFSOptions, ","), func(option string) bool {
			return mount.FSType == "cgroup2" || strings.HasPrefix(option, "release_agent=")
		})
		if err := unix.Unmount(mount.Mountpoint, unix.MNT_DETACH); err != nil {
			return err
		}
		if err := unix.Mount("cgroup", mount.Mountpoint, mount.FSType, 0, strings.Join(options, ",")); err != nil {
			return err
		}
	}
	own, err := cgroup.Current()
	if err != nil {
		return err
	}
	leaf := own.Child("init")
	if own.Unified { // No controller can be enabled until the process has moved.
		return errors.Join(os.Mkdir(leaf.Dirs[""], 0o755), leaf.Enter())
	}
	// On v1, tests meet the hard case, which only runc can handle: hierarchies that disagree about their path.
	if _, err := exec.LookPath("runc"); err == nil {
		delete(leaf.Dirs, "pids")
	}
	return errors.Join(leaf.Create(), leaf.Enter())
}
