package oci

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
	"github.com/pinnace-k8s/pinnace/internal/runtime/userns"
)

// killTimeout bounds the wait for killed processes, which can be stuck in the kernel.
const killTimeout = 30 * time.Second

// findDelegation settles which cgroups a rootless node has, and tells the user. Such a node runs pods with none.
func (n *node) findDelegation() {
	home, err := n.cgroupHome()
	if err != nil {
		home = cgroup.Group{}
		n.home = &home
	}
	n.unenforced.Cure = "on cgroup v2, log in to a systemd session whose user@.service has `Delegate=cpu cpuset memory pids`, or run Pinnace with sudo"
	var limits []string
	for _, controller := range []string{runtime.ControllerCPU, runtime.ControllerMemory, runtime.ControllerPIDs, runtime.ControllerCPUSet} {
		if home.Child(n.name).Has(controller) {
			continue
		}
		n.unenforced.Controllers = append(n.unenforced.Controllers, controller)
		if controller != runtime.ControllerCPUSet { // Only a user who turns on pinning needs to know.
			limits = append(limits, controller)
		}
	}
	if len(limits) > 0 {
		n.warn("this rootless node cannot enforce limits on %s, as you have no cgroup for them: %s", strings.Join(limits, ", "), n.unenforced.Cure)
	}
}

func (n *node) Unenforced() runtime.Unenforced { return n.unenforced }

// fitRootless takes from a spec what the root of a user namespace may not do, or says why it cannot run.
func (s *sandbox) fitRootless(spec *specs.Spec) error {
	if !userns.Nested() {
		return nil
	}
	if s.cgroup.IsNone() {
		spec.Linux.Resources = nil
	}
	const terminalGroup = 5
	for i, m := range spec.Mounts {
		switch {
		case m.Type == "devpts" && userns.CheckGroup(terminalGroup) != nil:
			spec.Mounts[i].Options = slices.DeleteFunc(m.Options, func(option string) bool { return strings.HasPrefix(option, "gid=") })
		case m.Type == "proc" && s.record.HostPID: // Only the owner of a namespace may mount its file system.
			spec.Mounts[i] = bind("/proc", m.Destination)
		}
	}
	if s.record.HostIPC {
		spec.Mounts = slices.DeleteFunc(spec.Mounts, func(m specs.Mount) bool { return m.Type == "mqueue" })
	}
	user := spec.Process.User
	if err := userns.CheckUser(int64(user.UID)); err != nil {
		return err
	}
	for _, group := range user.AdditionalGids {
		if err := userns.CheckGroup(int64(group)); err != nil {
			return err
		}
	}
	return nil
}

// endProcesses kills what is left of a container, and removes its cgroup. With no cgroup, its processes are known by
// their root folder.
func endProcesses(group cgroup.Group, root string) error {
	folder, err := os.Stat(root)
	if !group.IsNone() || err != nil {
		return group.Remove()
	}
	for deadline := time.Now().Add(killTimeout); killResidents(folder) > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("the processes in %s do not die", root)
		}
	}
	return nil
}

func killResidents(root os.FileInfo) (count int) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		if its, err := os.Stat(dir + "/root"); err == nil && os.SameFile(its, root) {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			_ = unix.Kill(pid, unix.SIGKILL)
			count++
		}
	}
	return count
}
