package runtimetest

import (
	"net"
	"os"
	"strings"
	"testing"
)

func TestIsolatedTestsHaveTheMachineToThemselves(t *testing.T) {
	Isolate(t, func(t *testing.T) {
		if parent := os.Getppid(); parent != 1 {
			t.Errorf("the parent is process %d, want 1", parent)
		}
		links, err := net.Interfaces()
		check(t, err)
		for _, link := range links {
			if up := link.Flags&net.FlagUp != 0; up != (link.Name == "lo") {
				t.Errorf("link %s: up is %v", link.Name, up)
			}
		}
		groups, err := os.ReadFile("/proc/self/cgroup")
		check(t, err)
		if !strings.Contains(string(groups), "/pinnace-test-") {
			t.Errorf("no cgroup of its own:\n%s", groups)
		}
	})
}
