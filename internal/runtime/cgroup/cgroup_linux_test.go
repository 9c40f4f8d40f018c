package cgroup

import (
	"fmt"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

func TestLocate(t *testing.T) {
	v1 := func(root, controllers string) *mountinfo.Info {
		return &mountinfo.Info{FSType: "cgroup", Root: root, Mountpoint: mountPoint + "/" + controllers, VFSOptions: "rw," + controllers}
	}
	v2 := func(dir string) *mountinfo.Info {
		return &mountinfo.Info{FSType: "cgroup2", Root: "/", Mountpoint: mountPoint + dir}
	}
	for name, test := range map[string]struct {
		membership string
		mounts     []*mountinfo.Info
		want       string
	}{
		"v2": {"1:name=x:/\n0::/a/b\n", []*mountinfo.Info{v2("")}, `true map[:/a/b] "/a/b"`},
		"hybrid with different paths": {
			"2:cpu,cpuacct:/\n1:memory:/m\n0::/u\n", []*mountinfo.Info{v1("/", "cpu,cpuacct"), v1("/", "memory"), v2("/unified")},
			`false map[:/unified cpu:/cpu,cpuacct cpuacct:/cpu,cpuacct memory:/memory/m] ""`,
		},
		"v1 in a container": {
			"3:rdma:/\n2:cpu:/docker/1\n1:memory:/docker/1\n", []*mountinfo.Info{v1("/docker/1", "cpu"), v1("/docker/1", "memory")},
			`false map[cpu:/cpu memory:/memory] "/"`,
		},
	} {
		g := locate(test.membership, test.mounts)
		if got := strings.ReplaceAll(fmt.Sprintf("%v %v %q", g.Unified, g.Dirs, g.Path), mountPoint, ""); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestSettings(t *testing.T) {
	for _, test := range []struct {
		resources runtime.Resources
		v1, v2    string
	}{
		{runtime.Resources{}, "2,-1,-1,-1,-1,", "1,max 100000,max,0,"},
		{runtime.Resources{CPURequestMillis: 1000, CPULimitMillis: 1, MemoryLimitBytes: 4096}, "1024,1000,-1,4096,4096,", "39,1000 100000,4096,0,"},
		{runtime.Resources{CPURequestMillis: 1 << 62}, "262144,-1,-1,-1,-1,", "10000,max 100000,max,0,"},
	} {
		for unified, want := range map[bool]string{false: test.v1, true: test.v2} {
			got := ""
			for _, s := range settings(unified, test.resources) {
				got += s.value + ","
			}
			if got != want {
				t.Errorf("%+v: got %s, want %s", test.resources, got, want)
			}
		}
	}
}
