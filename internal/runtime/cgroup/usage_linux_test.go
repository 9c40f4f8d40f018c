package cgroup

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// A machine has only one version of cgroups, so the files of both are written out here.
func TestUsageIsAlikeOnBothVersions(t *testing.T) {
	want := runtime.Usage{
		CPUTime: 3 * time.Second, UserTime: 2 * time.Second, SystemTime: time.Second, Periods: 9, ThrottledPeriods: 4, ThrottledTime: 5 * time.Millisecond,
		MemoryBytes: 1000, WorkingSetBytes: 900, RSSBytes: 600, CacheBytes: 300, PageFaults: 70, MajorPageFaults: 7, Tasks: 8, Processes: 2,
	}
	for unified, files := range map[bool]map[string]string{
		true: {
			"cpu.stat":    "usage_usec 3000000\nuser_usec 2000000\nsystem_usec 1000000\nnr_periods 9\nnr_throttled 4\nthrottled_usec 5000\n",
			"memory.stat": "anon 600\nfile 300\ninactive_file 100\npgfault 70\npgmajfault 7\n", "memory.current": "1000\n",
		},
		false: {
			"cpu.stat": "nr_periods 9\nnr_throttled 4\nthrottled_time 5000000\n", "cpuacct.usage": "3000000000\n", "cpuacct.stat": "user 200\nsystem 100\n",
			"memory.stat":           "rss 1\ninactive_file 1\ntotal_rss 600\ntotal_cache 300\ntotal_inactive_file 100\ntotal_pgfault 70\ntotal_pgmajfault 7\n",
			"memory.usage_in_bytes": "1000\n",
		},
	} {
		dir := t.TempDir()
		g := Group{Unified: unified, Dirs: map[string]string{"": dir, "cpu": dir, "cpuacct": dir, "memory": dir, "pids": dir}}
		if _, err := g.Usage(); err == nil {
			t.Error("a group without files has a usage")
		}
		files["pids.current"], files["cgroup.procs"] = "8\n", "11\n12\n"
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		got, err := g.Usage()
		if want.At = got.At; err != nil || got != want {
			t.Errorf("unified=%v: got %+v, %v; want %+v", unified, got, err, want)
		}
	}
}
