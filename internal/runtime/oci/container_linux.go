package oci

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
	"github.com/pinnace-k8s/pinnace/internal/runtime/footprint"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
)

const (
	containerFile   = "container.json"
	unknownExitCode = 255
)

// A containerRecord is written before the container starts. How it fares is in the monitor's status.
type containerRecord struct {
	runtime.Container
	StopSignal unix.Signal
}

type container struct {
	id, dir string
	sandbox *sandbox
	cgroup  cgroup.Group
	// exited is closed once the status is final.
	exited chan struct{}
	// releasing guards the bundle and the cgroup.
	releasing sync.Mutex

	record containerRecord
	status monitor.Status
}

func (s *sandbox) newContainer(id string) *container {
	return &container{id: id, dir: filepath.Join(s.dir, containersDir, id), sandbox: s, cgroup: s.cgroup.Child(id), exited: make(chan struct{})}
}

func (c *container) bundle() string { return filepath.Join(c.dir, monitor.BundleDir) }

func (c *container) hasExited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// state needs the node's mu.
func (c *container) state() runtime.Container {
	state, status := c.record.Container, c.status
	state.Running, state.StartedAt, state.FinishedAt, state.ExitCode = !status.Exited(), status.StartedAt, status.FinishedAt, status.ExitCode
	switch {
	case state.Running:
	case status.Interrupted:
		state.Reason, state.ExitCode = runtime.ReasonUnknown, unknownExitCode
	case status.StartError != "":
		state.Reason, state.Message = runtime.ReasonStartError, startErrorMessage(status)
	case status.OOMKilled:
		state.Reason = runtime.ReasonOOMKilled
	case status.ExitCode == 0:
		state.Reason = runtime.ReasonCompleted
	default:
		state.Reason = runtime.ReasonError
	}
	return state
}

func startErrorMessage(status monitor.Status) string {
	message := "OCI runtime create failed: " + status.StartError
	switch {
	case status.OOMKilled:
		message += "; the memory limit is too low for the container to start"
	case strings.Contains(message, "seccomp not supported"):
		message += "; install a runc that was built with seccomp, as distributions' are"
	}
	return message
}

func (n *node) container(id string) (*container, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c, ok := n.containers[id]; ok {
		return c, nil
	}
	return nil, fmt.Errorf("container %s %w", id, runtime.ErrNotFound)
}

func (n *node) containersOf(s *sandbox) []*container {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(s.containers)
}

// setStatus keeps a final status, since news of an exit can overtake news of the start. It reports whether the
// container has just exited.
func (n *node) setStatus(c *container, status monitor.Status) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c.status.Exited() {
		return false
	}
	if c.status = status; status.Exited() {
		close(c.exited)
	}
	return status.Exited()
}

// settle gives a final status to a container whose monitor is gone.
func (n *node) settle(c *container) {
	if c.hasExited() {
		return
	}
	status, _ := monitor.ReadStatus(c.dir)
	if !status.Exited() {
		status.FinishedAt, status.Interrupted = time.Now(), true
		_ = monitor.WriteStatus(c.dir, status) // Without it, a later process comes to the same end.
	}
	n.setStatus(c, status)
}

// release frees all that an exited container holds but its record. The bundle goes last, as the mark of work to do.
func (n *node) release(c *container) error {
	c.releasing.Lock()
	defer c.releasing.Unlock()
	if _, err := os.Stat(c.bundle()); err != nil {
		return nil
	}
	root := filepath.Join(c.bundle(), rootDir)
	if err := errors.Join(endProcesses(c.cgroup, root), c.sandbox.leavePorch(c.id), footprint.Unmount(root), footprint.Unmount(filepath.Join(c.bundle(), layersDir))); err != nil {
		return err
	}
	return errors.Join(n.images.Release(c.id), os.RemoveAll(c.bundle()))
}

func (n *node) releaseOrWarn(c *container) {
	if err := n.release(c); err != nil {
		n.warn("Cleaning up after container %s failed: %v", c.id, err)
	}
}

func (n *node) discardContainer(c *container) error {
	if err := n.release(c); err != nil {
		return err
	}
	n.mu.Lock()
	delete(n.containers, c.id)
	c.sandbox.containers = slices.DeleteFunc(c.sandbox.containers, func(other *container) bool { return other == c })
	n.mu.Unlock()
	return os.RemoveAll(c.dir)
}

// signalAndWait returns once the container has exited, its monitor is lost, or ctx ends.
func (c *container) signalAndWait(ctx context.Context, signal unix.Signal) error {
	select {
	case <-c.exited:
		return nil
	case <-c.sandbox.lost:
		return monitor.ErrGone
	default:
	}
	if err := c.sandbox.monitor.Signal(ctx, c.id, signal); err != nil {
		return err
	}
	select {
	case <-c.exited:
		return nil
	case <-c.sandbox.lost:
		return monitor.ErrGone
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *node) StopContainer(ctx context.Context, id string, grace time.Duration) error {
	c, err := n.container(id)
	if err != nil {
		return nil
	}
	if grace > 0 {
		n.mu.Lock()
		signal := c.record.StopSignal
		n.mu.Unlock()
		graceful, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		if err := c.signalAndWait(graceful, signal); err == nil || ctx.Err() != nil {
			return err
		}
	}
	err = c.signalAndWait(ctx, unix.SIGKILL)
	n.mu.Lock()
	closed := n.closed
	n.mu.Unlock()
	if errors.Is(err, monitor.ErrGone) && !closed {
		defer n.notify(c.sandbox, "")
		return n.StopSandbox(ctx, c.sandbox.id)
	}
	return err
}

func (n *node) RemoveContainer(ctx context.Context, id string) error {
	c, err := n.container(id)
	if err != nil {
		return nil
	}
	if err := n.StopContainer(ctx, id, 0); err != nil {
		return err
	}
	c.sandbox.changing.Lock()
	defer c.sandbox.changing.Unlock()
	return n.discardContainer(c)
}

func (n *node) UpdateContainer(_ context.Context, id string, resources runtime.Resources) error {
	c, err := n.container(id)
	if err != nil {
		return err
	}
	c.releasing.Lock()
	defer c.releasing.Unlock()
	if c.hasExited() {
		return fmt.Errorf("container %s is not running", id)
	}
	record := c.record
	if err := n.limit(c.cgroup, resources); err != nil {
		return errors.Join(err, n.limit(c.cgroup, record.Resources))
	}
	record.Resources = resources
	n.mu.Lock()
	c.record = record
	n.mu.Unlock()
	return monitor.WriteRecord(filepath.Join(c.dir, containerFile), record)
}

func (n *node) ListContainers(_ context.Context, sandboxID string) ([]runtime.Container, error) {
	s, err := n.sandbox(sandboxID)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	list := make([]runtime.Container, len(s.containers))
	for i, c := range s.containers {
		list[i] = c.state()
	}
	return list, nil
}

func (n *node) Exec(ctx context.Context, id string, command []string) (runtime.ExecResult, error) {
	c, err := n.container(id)
	if err != nil {
		return runtime.ExecResult{}, err
	}
	code, output, err := c.sandbox.monitor.Exec(ctx, id, command)
	return runtime.ExecResult{ExitCode: code, Output: output}, err
}
