package runtimetest

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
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
		// In the machine's own view, the test's group would be one of these.
		check(t, filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, err error) error {
			if strings.Contains(path, "/pinnace-test-") {
				return fmt.Errorf("the test sees %s", path)
			}
			return err
		}))
	})
}
