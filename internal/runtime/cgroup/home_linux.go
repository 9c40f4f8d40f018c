package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const (
	mountPoint = "/sys/fs/cgroup"
	// leafName is where processes go to free their v2 group, which cannot have both processes and limited children.
	leafName = "init"
)

// Current returns the group of the calling process, or says why no groups can be made there. It changes nothing.
func Current() (Group, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return Group{}, fmt.Errorf("this kernel has no cgroups: %w", err)
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return Group{}, err
	}
	g := locate(string(membership), mounts)
	if !g.Unified && (g.Dirs["cpu"] == "" || g.Dirs["memory"] == "") {
		return Group{}, errors.New("no cgroups with the cpu and memory controllers are mounted: run `mount -t cgroup2 none " + mountPoint + "`")
	}
	if dir := g.file("memory", ""); unix.Access(dir, unix.W_OK) != nil {
		return Group{}, fmt.Errorf("the cgroup %s is not writable: run as root, and give a surrounding container --privileged", dir)
	}
	return g, nil
}

// locate joins the lines of /proc/self/cgroup with the mounts of their hierarchies.
func locate(membership string, mounts []*mountinfo.Info) Group {
	g := Group{Dirs: map[string]string{}}
	var paths []string
	var hybridRoot string
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		controllers := strings.Split(fields[1], ",")
		for _, mount := range slices.Backward(mounts) { // A later mount hides an earlier one.
			inside, err := filepath.Rel(mount.Root, fields[2])
			if err != nil || !filepath.IsLocal(inside) || strings.HasPrefix(mount.Root, "/..") || !serves(mount, controllers[0]) {
				continue
			}
			dir, name := filepath.Join(mount.Mountpoint, inside), path.Join("/", inside)
			if mount.FSType == "cgroup2" && mount.Mountpoint == mountPoint {
				return Group{Unified: true, Dirs: map[string]string{"": dir}, Path: name}
			}
			if mount.FSType == "cgroup2" {
				hybridRoot = mount.Mountpoint
			}
			for _, controller := range controllers {
				g.Dirs[controller] = dir
			}
			paths = append(paths, name)
			break
		}
	}
	if paths = slices.Compact(paths); len(paths) == 1 {
		g.Path = paths[0]
	} else if hybridRoot != "" {
		g.Dirs[""] = hybridRoot // In this hierarchy, which has no controllers, runc begins relative paths at the root.
	}
	return g
}

func serves(mount *mountinfo.Info, controller string) bool {
	if !strings.HasPrefix(mount.Mountpoint, mountPoint) {
		return false
	}
	if controller == "" {
		return mount.FSType == "cgroup2"
	}
	return slices.Contains(strings.Split(mount.VFSOptions, ","), controller)
}

// Home returns a group in which the caller may make a subtree with limits. On cgroup v2 that can mean moving the
// calling process: into the delegated systemd scope of the given name, or into a leaf of its own group.
func Home(scope string) (Group, error) {
	g, err := Current()
	if err != nil || !g.Unified {
		return g, err
	}
	ours := delegated(g)
	if hasSystemd() && !ours {
		ours = true
		if g, err = enterScope(scope + ".scope"); err != nil {
			return Group{}, fmt.Errorf("get a cgroup from systemd: %w; start Pinnace with `systemd-run --scope -p Delegate=yes`", err)
		}
	}
	if _, err := os.Stat(g.file("", "cgroup.type")); errors.Is(err, fs.ErrNotExist) {
		return g, nil // The machine's root group may have both processes and children.
	}
	if g.Path != "/" && (path.Base(g.Path) == leafName || !ours && len(words(g.file("", "cgroup.procs"))) > 1) {
		return g.Child(".."), nil // The group is shared with processes that are not ours to move.
	}
	return g, vacate(g)
}

// delegated reports whether systemd has handed over the group, or the group whose leaf it is.
func delegated(g Group) bool {
	if path.Base(g.Path) == leafName {
		g = g.Child("..")
	}
	if strings.HasPrefix(path.Base(g.Path), userScopePrefix) {
		return true
	}
	_, err := unix.Getxattr(g.Dirs[""], "trusted.delegate", nil)
	if err != nil { // Only root sees that one.
		_, err = unix.Getxattr(g.Dirs[""], "user.delegate", nil)
	}
	// A user's own systemd is itself delegated, but manages what is below it.
	return err == nil && !strings.HasPrefix(path.Base(g.Path), "user@")
}

// vacate moves a v2 group's processes into a leaf.
func vacate(g Group) error {
	leaf := g.Child(leafName)
	if err := os.MkdirAll(leaf.Dirs[""], 0o755); err != nil {
		return err
	}
	var err error
	for range 10 { // A process may fork while the others move.
		for _, pid := range words(g.file("", "cgroup.procs")) {
			_ = write(leaf.file("", "cgroup.procs"), pid) // It may have exited; the next step tells.
		}
		if err = enableControllers(g.Dirs[""]); !errors.Is(err, unix.EBUSY) {
			break
		}
	}
	return err
}
