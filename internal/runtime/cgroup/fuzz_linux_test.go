package cgroup

import (
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
)

func FuzzGroupsStayBelowTheirMount(f *testing.F) {
	f.Add("2:cpu,cpuacct:/a/b\n1:memory:/../x\n0::/a:b\n", "/a")
	f.Fuzz(func(t *testing.T, membership, root string) {
		group := locate(membership, []*mountinfo.Info{
			{FSType: "cgroup", Root: root, Mountpoint: mountPoint + "/cpu", VFSOptions: "rw,cpu,cpuacct,memory"},
			{FSType: "cgroup2", Root: root, Mountpoint: mountPoint + "/unified"},
		})
		for _, dir := range group.Dirs {
			if !strings.HasPrefix(dir, mountPoint+"/") || strings.Contains(dir+"/", "/../") {
				t.Errorf("got %q", dir)
			}
		}
	})
}
