package cgroup

import (
	"os"
	"regexp"

	"github.com/moby/sys/mountinfo"
)

// Root returns the group at the top of every hierarchy, whose paths mean the same to all processes. It has no
// folders where no cgroups are mounted.
func Root() (Group, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return Group{}, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	for _, mount := range mounts {
		mount.Root = "/" // To runc a path begins where the hierarchy is mounted.
	}
	return locate(regexp.MustCompile(`(?m):/.*$`).ReplaceAllString(string(membership), ":/"), mounts), err
}
