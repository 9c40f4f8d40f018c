package oci

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
	"github.com/pinnace-k8s/pinnace/internal/runtime/footprint"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
)

const (
	sandboxFile = "sandbox.json"
	// monitorTimeout bounds the wait for a monitor that hangs.
	monitorTimeout = 30 * time.Second
)

// A sandboxRecord is written once the sandbox is complete, and again once nothing of it runs.
type sandboxRecord struct {
	runtime.Sandbox
	Hostname                                string
	HostNetwork, HostPID, HostIPC, SharePID bool
	CgroupHome                              cgroup.Group
	Tier                                    string
	CPURequestMillis                        int64
	Users                                   runtime.IDRange
	// Sysctls are set by each container of a pod with Users, as the kernel lets only that pod's root set some.
	Sysctls map[string]string
}

type sandbox struct {
	id, dir, porch string
	monitor        monitor.Client
	cgroup         cgroup.Group
	// monitorPID is 0 where the monitor was not reached; pausePID where there is no shared PID namespace.
	monitorPID, pausePID int
	watch                *monitor.Watch
	// lost is closed when the watch ends.
	lost chan struct{}

	// changing orders the caller's changes against the clean-up after a monitor's death. It guards stopped.
	changing sync.Mutex
	stopped  bool

	record     sandboxRecord
	containers []*container
}

func (n *node) newSandbox(id string) *sandbox {
	dir := n.path(sandboxesDir, id)
	return &sandbox{id: id, dir: dir, porch: filepath.Join(porchParent, n.name, id), monitor: monitor.Client{Dir: dir}, lost: make(chan struct{})}
}

func (n *node) sandbox(id string) (*sandbox, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if s, ok := n.sandboxes[id]; ok {
		return s, nil
	}
	return nil, fmt.Errorf("sandbox %s %w", id, runtime.ErrNotFound)
}

func (n *node) RunSandbox(ctx context.Context, config runtime.SandboxConfig) (runtime.Sandbox, error) {
	s := n.newSandbox(newID())
	s.record = sandboxRecord{
		Sandbox:  runtime.Sandbox{SandboxMeta: config.SandboxMeta, ID: s.id, Ready: true, CreatedAt: time.Now()},
		Hostname: config.Hostname, HostNetwork: config.HostNetwork, HostPID: config.HostPID, HostIPC: config.HostIPC,
		SharePID: config.SharePID && !config.HostPID, Users: config.Users,
		Tier: cgroup.TierOf(config.QOSClass), CPURequestMillis: config.Resources.CPURequestMillis,
	}
	if err := n.buildSandbox(ctx, s, config); err != nil {
		if s.watch != nil {
			s.watch.Close()
		}
		return runtime.Sandbox{}, errors.Join(err, n.discardSandbox(s))
	}
	state := s.record.Sandbox
	n.register(s)
	n.reweighTier(s)
	return state, nil
}

func (n *node) buildSandbox(ctx context.Context, s *sandbox, config runtime.SandboxConfig) error {
	if !slices.Contains([]string{"", "runc", "crun"}, config.Handler) {
		return fmt.Errorf("no runtime for %q is configured; this node has only its default runtime", config.Handler)
	}
	setup, err := namespaceSetup(config)
	if err != nil {
		return err
	}
	if config.Users.Count > 0 {
		s.record.Sysctls = config.Sysctls
	}
	if s.record.CgroupHome, err = n.cgroupHome(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.dir, containersDir), 0o700); err != nil {
		return err
	}
	if s.monitorPID, err = n.spawnMonitor(s); err != nil {
		return err
	}
	s.cgroup = n.podCgroup(s.record.CgroupHome, s.record.Tier, s.id)
	if err := n.createCgroup(s.cgroup, config.Resources); err != nil {
		return err
	}
	if err := s.writeSharedFiles(config.DNS); err != nil {
		return err
	}
	if !config.HostNetwork {
		address, err := n.network.Attach(s.id, s.monitorPID)
		if err != nil {
			return err
		}
		s.record.IPs = []string{address.String()}
	}
	if err := s.monitor.Setup(ctx, setup); err != nil {
		return err
	}
	if s.watch, err = s.monitor.Watch(ctx); err != nil {
		return err
	}
	if s.record.SharePID {
		if err := n.startPause(ctx, s); err != nil {
			return fmt.Errorf("start the shared process namespace: %w", err)
		}
	}
	return monitor.WriteRecord(filepath.Join(s.dir, sandboxFile), s.record)
}

// register lists a sandbox, and follows its monitor if it has one.
func (n *node) register(s *sandbox) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sandboxes[s.id] = s
	for _, c := range s.containers {
		n.containers[c.id] = c
	}
	switch {
	case s.watch == nil:
		close(s.lost)
	case n.closed:
		s.watch.Close()
	default:
		n.background.Go(func() { n.follow(s) })
	}
}

// follow applies the exits that the monitor reports, and stops the sandbox if the monitor or its process 1 dies.
func (n *node) follow(s *sandbox) {
	for alive := true; alive; {
		statuses, err := s.watch.Next()
		_, pauseExited := statuses[pauseID]
		alive = err == nil && !pauseExited
		for id, status := range statuses {
			if c, err := n.container(id); err == nil && n.setStatus(c, status) {
				n.background.Go(func() { n.releaseOrWarn(c) })
				n.notify(s, id)
			}
		}
	}
	s.watch.Close()
	close(s.lost)

	s.changing.Lock()
	n.mu.Lock()
	died := s.record.Ready && !n.closed
	n.mu.Unlock()
	if died {
		if err := n.stopSandbox(s); err != nil {
			n.warn("Cleaning up after pod %s/%s failed: %v", s.record.Namespace, s.record.Name, err)
		}
	}
	s.changing.Unlock()
	if died {
		n.notify(s, "")
	}
}

func (n *node) UpdateSandbox(_ context.Context, id string, resources runtime.Resources) error {
	s, err := n.sandbox(id)
	if err != nil {
		return err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.stopped {
		return fmt.Errorf("sandbox %s is not running", id)
	}
	// On cgroup v1 an exited container's group would keep the pod's CPU limit from falling.
	for _, c := range n.containersOf(s) {
		if c.hasExited() {
			n.releaseOrWarn(c)
		}
	}
	if err := n.limit(s.cgroup, resources); err != nil {
		return err
	}
	n.mu.Lock()
	s.record.CPURequestMillis = resources.CPURequestMillis
	record := s.record
	n.mu.Unlock()
	n.reweighTier(s)
	return monitor.WriteRecord(filepath.Join(s.dir, sandboxFile), record)
}

func (n *node) StopSandbox(_ context.Context, id string) error {
	s, err := n.sandbox(id)
	if err != nil {
		return nil
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	return n.stopSandbox(s)
}

// stopSandbox may be repeated after a failure or a crash. The caller holds s.changing.
func (n *node) stopSandbox(s *sandbox) error {
	if s.stopped {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), monitorTimeout)
	defer cancel()
	containers := n.containersOf(s)
	for _, c := range containers {
		_ = c.signalAndWait(ctx, unix.SIGKILL) // The monitor gets to record the exit; below it is done without.
	}
	failure := n.dismantle(s)
	for _, c := range containers {
		n.settle(c)
		failure = errors.Join(failure, n.release(c))
	}
	n.mu.Lock()
	s.record.Ready, s.record.IPs = false, nil
	record := s.record
	n.mu.Unlock()
	n.reweighTier(s)
	if failure != nil {
		return failure
	}
	s.stopped = true
	// If the disk is full, the next start finds the monitor gone and does all this again.
	_ = monitor.WriteRecord(filepath.Join(s.dir, sandboxFile), record)
	return nil
}

// dismantle ends a sandbox's processes and removes its link, cgroup and mounts. The monitor goes first, so that a
// sandbox that was half dismantled is never adopted.
func (n *node) dismantle(s *sandbox) error {
	if s.monitorPID != 0 {
		if err := s.monitor.Kill(s.monitorPID); err != nil {
			return err
		}
	}
	pauseRoot := filepath.Join(s.dir, pauseID, monitor.BundleDir, rootDir)
	return errors.Join(endProcesses(s.cgroup, pauseRoot), n.network.Detach(s.id), s.removePorch(), footprint.Unmount(filepath.Join(s.dir, shmDir)))
}

// discardSandbox removes a sandbox that was never complete.
func (n *node) discardSandbox(s *sandbox) error {
	if err := n.dismantle(s); err != nil {
		return err
	}
	return os.RemoveAll(s.dir)
}

func (n *node) RemoveSandbox(_ context.Context, id string) error {
	s, err := n.sandbox(id)
	if err != nil {
		return nil
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	if err := n.stopSandbox(s); err != nil {
		return err
	}
	if err := os.RemoveAll(s.dir); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.sandboxes, id)
	for _, c := range s.containers {
		delete(n.containers, c.id)
	}
	return nil
}

func (n *node) ListSandboxes(context.Context) ([]runtime.Sandbox, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	list := make([]runtime.Sandbox, 0, len(n.sandboxes))
	for _, s := range n.sandboxes {
		list = append(list, s.record.Sandbox)
	}
	slices.SortFunc(list, func(a, b runtime.Sandbox) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return list, nil
}
