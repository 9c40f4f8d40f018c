package oci

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/runtime/footprint"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
)

// teardownGrace is how long containers get between their stop signal and SIGKILL.
const teardownGrace = 3 * time.Second

// Teardown stops the pods of a data folder, and leaves no process, mount, link, rule or cgroup of theirs. To the next
// runtime it looks like a reboot. No runtime may be open on the folder. It may be repeated.
func Teardown(dataDir string) error {
	if _, err := os.Stat(filepath.Join(dataDir, stateDir, sandboxesDir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := checkPrivileges(); err != nil {
		return fmt.Errorf("stop the pods in %s: %w", dataDir, err)
	}
	n, err := newNode(Config{Dir: dataDir})
	if err != nil {
		return err
	}
	adoptErr := n.adopt()
	failures := make([]error, len(n.sandboxes))
	var stops sync.WaitGroup
	for i, s := range slices.Collect(maps.Values(n.sandboxes)) {
		stops.Go(func() { failures[i] = n.interrupt(s) })
	}
	stops.Wait()
	return errors.Join(adoptErr, errors.Join(failures...), n.Close(), n.sweep())
}

// interrupt stops a sandbox gracefully. Its containers' exit codes are withheld, because a job that exits with 0 on
// its stop signal has not completed.
func (n *node) interrupt(s *sandbox) error {
	running := slices.DeleteFunc(n.containersOf(s), (*container).hasExited)
	var stops sync.WaitGroup
	ctx, cancel := context.WithTimeout(context.Background(), teardownGrace)
	defer cancel()
	for _, c := range running {
		stops.Go(func() { _ = c.signalAndWait(ctx, c.record.StopSignal) }) // What outlasts the grace is killed next.
	}
	stops.Wait()
	failure := n.StopSandbox(ctx, s.id)
	for _, c := range running {
		status := c.status
		status.Interrupted = true
		failure = errors.Join(failure, monitor.WriteStatus(c.dir, status))
	}
	return failure
}

// sweep removes what belongs to the node as a whole, and whatever its records failed to name.
func (n *node) sweep() (failure error) {
	for dir, pid := range monitor.Find(n.path(sandboxesDir)) {
		failure = errors.Join(failure, monitor.Client{Dir: dir}.Kill(pid))
	}
	for _, home := range n.recordedHomes() {
		failure = errors.Join(failure, home.Child(n.name).Remove())
	}
	_ = os.Remove(filepath.Join(porchParent, n.name)) // Only pods with user namespaces make it.
	if failure == nil {
		failure = os.RemoveAll(n.path(homesFile))
	}
	return errors.Join(failure, n.network.Remove(), footprint.UnmountBelow(n.config.Dir))
}
