package test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/nftables"
	"github.com/rogpeppe/go-internal/testscript"
)

// leftovers prints the things that a cluster has in these namespaces. "! leftovers" waits until there is none.
func leftovers(ts *testscript.TestScript, negated bool, _ []string) {
	if !negated {
		fmt.Fprintln(ts.Stdout(), strings.Join(findLeftovers(ts), "\n"))
		return
	}
	eventually(ts, func() error {
		if found := findLeftovers(ts); len(found) > 0 {
			return fmt.Errorf("left over:\n%s", strings.Join(found, "\n"))
		}
		return nil
	})
}

func findLeftovers(ts *testscript.TestScript) (found []string) {
	processes, _ := filepath.Glob("/proc/[0-9]*/comm")
	for _, file := range processes {
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
		if name, err := os.ReadFile(file); err == nil && pid != 1 && pid != os.Getpid() && string(name) != "containerd\n" { // That one is the test's.
			found = append(found, "process "+strings.TrimSpace(string(name)))
		}
	}
	for line := range strings.Lines(ts.ReadFile("/proc/self/mounts")) {
		if point := strings.Fields(line)[1]; strings.HasPrefix(point, ts.Getenv("WORK")) || strings.HasPrefix(point, "/run/") {
			found = append(found, "mount "+point)
		}
	}
	links, err := net.Interfaces()
	ts.Check(err)
	for _, link := range links {
		if link.Flags&net.FlagUp != 0 && link.Name != "lo" || strings.HasPrefix(link.Name, "pinnace") {
			found = append(found, "link "+link.Name)
		}
	}
	tables, err := new(nftables.Conn).ListTables()
	ts.Check(err)
	for _, table := range tables {
		found = append(found, "table "+table.Name)
	}
	return append(found, findCgroups(ts)...)
}

// findCgroups sees only the groups within the test's own.
func findCgroups(ts *testscript.TestScript) (found []string) {
	for _, pattern := range []string{"pinnace*", "*/pinnace*", "*/*/pinnace*"} {
		groups, err := filepath.Glob("/sys/fs/cgroup/" + pattern)
		ts.Check(err)
		for _, group := range groups {
			found = append(found, "cgroup "+group)
		}
	}
	return found
}
