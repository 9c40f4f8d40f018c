package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Group names a control group, which need not exist. It can be stored as JSON. The zero value, and all that is
// inside it, is none: it holds no process and limits nothing.
type Group struct {
	// Unified is true on cgroup v2.
	Unified bool
	// Dirs has the group's folder in each hierarchy, by controller. The key of a v2 hierarchy is empty.
	Dirs map[string]string
	// Path is the group's name in an OCI spec. It is relative where the hierarchies disagree about it, and then
	// holds only for a runc that is in the same cgroups as the process that called Home.
	Path string
}

// IsNone reports whether this is the zero value.
func (g Group) IsNone() bool { return len(g.Dirs) == 0 }

// Has reports whether the group exists, and has the controller.
func (g Group) Has(controller string) bool {
	if g.Unified {
		return slices.Contains(words(g.file("", "cgroup.controllers")), controller)
	}
	return unix.Access(g.file(controller, "cgroup.procs"), unix.F_OK) == nil
}

// Child names a group inside g.
func (g Group) Child(name string) Group {
	if g.IsNone() {
		return g
	}
	child := Group{Unified: g.Unified, Dirs: make(map[string]string, len(g.Dirs)), Path: path.Join(g.Path, name)}
	for controller, dir := range g.Dirs {
		child.Dirs[controller] = filepath.Join(dir, name)
	}
	return child
}

// file is empty if the controller is not mounted.
func (g Group) file(controller, name string) string {
	if g.Unified {
		controller = ""
	}
	if g.Dirs[controller] == "" {
		return ""
	}
	return filepath.Join(g.Dirs[controller], name)
}

// OOMFile is the file whose oom_kill line counts the group's processes that were killed for want of memory.
func (g Group) OOMFile() string {
	if g.Unified {
		return g.file("", "memory.events")
	}
	return g.file("memory", "memory.oom_control")
}

// Create makes the group, whose parent must exist.
func (g Group) Create() error {
	if g.Unified {
		if err := enableControllers(filepath.Dir(g.Dirs[""])); err != nil {
			return err
		}
	}
	for _, dir := range g.Dirs {
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("create cgroup: %w", err)
		}
	}
	if dir, ok := g.Dirs["cpuset"]; ok {
		// A new v1 cpuset has no CPUs and no memory, and so accepts no process.
		for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
			if err := write(filepath.Join(dir, name), strings.Join(words(filepath.Join(dir, "..", name)), "")); err != nil {
				return err
			}
		}
	}
	return nil
}

// enableControllers gives the children of a v2 group the controllers that pods use.
func enableControllers(dir string) error {
	control := filepath.Join(dir, "cgroup.subtree_control")
	available, enabled := words(filepath.Join(dir, "cgroup.controllers")), words(control)
	// Memory goes first: it is refused while the group has processes, where the others would make it threaded.
	for _, name := range []string{"memory", "cpu", "pids", "cpuset"} {
		if slices.Contains(available, name) && !slices.Contains(enabled, name) {
			if err := write(control, "+"+name); err != nil {
				return err
			}
		}
	}
	return nil
}

// Enter moves the calling process into the group.
func (g Group) Enter() error {
	for _, dir := range g.Dirs {
		if err := write(filepath.Join(dir, "cgroup.procs"), "0"); err != nil {
			return err
		}
	}
	return nil
}

// removeTimeout bounds the wait for killed processes, which can be stuck in the kernel.
const removeTimeout = 30 * time.Second

// Remove kills every process in the group and below it, and removes them all. It succeeds if the group is gone.
func (g Group) Remove() error {
	deadline := time.Now().Add(removeTimeout)
	// Cgroup v1 has no event for a group becoming empty, hence the retries.
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		var failure error
		for _, dir := range g.Dirs {
			if err := removeTree(dir); err != nil {
				failure = err
			}
		}
		if !errors.Is(failure, unix.EBUSY) || time.Now().After(deadline) {
			return failure
		}
		time.Sleep(pause)
	}
}

func removeTree(dir string) error {
	if err := unix.Rmdir(dir); err == nil || errors.Is(err, unix.ENOENT) {
		return nil
	}
	for _, word := range words(filepath.Join(dir, "cgroup.procs")) {
		// A process of another PID namespace is listed as 0.
		if pid, _ := strconv.Atoi(word); pid > 0 {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	entries, _ := os.ReadDir(dir)
	var failure error
	for _, entry := range entries {
		if entry.IsDir() {
			failure = errors.Join(failure, removeTree(filepath.Join(dir, entry.Name())))
		}
	}
	if err := unix.Rmdir(dir); failure == nil && err != nil && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("remove cgroup %s: %w", dir, err)
	}
	return failure
}

// words reads a control file. One that cannot be read has no words.
func words(file string) []string {
	content, _ := os.ReadFile(file)
	return strings.Fields(string(content))
}

func write(file, value string) error {
	f, err := os.OpenFile(file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(value)
	return err
}
