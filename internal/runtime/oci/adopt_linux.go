package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
)

// adopt takes over the sandboxes of earlier processes. It cleans up after those that have died since, as all do in a
// reboot, and after those that a crash left half made.
func (n *node) adopt() error {
	entries, err := os.ReadDir(n.path(sandboxesDir))
	if err != nil {
		return err
	}
	// A monitor that does not answer can still be found, and must be ended.
	strays := sync.OnceValue(func() map[string]int { return monitor.Find(n.path(sandboxesDir)) })
	failures := make([]error, len(entries))
	var adoptions sync.WaitGroup
	for i, entry := range entries {
		adoptions.Go(func() {
			if err := n.adoptSandbox(n.newSandbox(entry.Name()), strays); err != nil {
				failures[i] = fmt.Errorf("take over sandbox %s: %w", entry.Name(), err)
			}
		})
	}
	adoptions.Wait()
	return errors.Join(failures...)
}

func (n *node) adoptSandbox(s *sandbox, strays func() map[string]int) error {
	if err := monitor.ReadRecord(filepath.Join(s.dir, sandboxFile), &s.record); err != nil {
		if !monitor.IsMissingRecord(err) {
			return err
		}
		s.monitorPID = strays()[s.dir]
		return n.discardUnrecorded(s)
	}
	s.cgroup, s.stopped = n.podCgroup(s.record.CgroupHome, s.record.Tier, s.id), !s.record.Ready
	var live map[string]monitor.Status
	if s.record.Ready {
		if err := n.reconnect(s); err != nil {
			return err
		}
	}
	if s.watch != nil {
		live = s.watch.Statuses
	} else if s.record.Ready {
		s.monitorPID = strays()[s.dir]
	}
	err := n.adoptContainers(s, live)
	if n.register(s); err != nil || s.watch != nil {
		return err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	if err := n.stopSandbox(s); err != nil { // One pod's remains must not keep the node from starting.
		n.warn("Cleaning up after pod %s/%s failed: %v", s.record.Namespace, s.record.Name, err)
	}
	return nil
}

// reconnect sets s.watch if the sandbox is alive and its monitor answers. A shortage in this process is an error,
// and never a reason to give up a pod.
func (n *node) reconnect(s *sandbox) error {
	ctx, cancel := context.WithTimeout(context.Background(), monitorTimeout)
	defer cancel()
	watch, err := s.monitor.Watch(ctx)
	switch {
	case errors.Is(err, monitor.ErrGone):
		return nil
	case errors.As(err, new(syscall.Errno)):
		return err
	case err != nil:
		n.warn("Pod %s/%s is restarted, as its monitor cannot be taken over: %v", s.record.Namespace, s.record.Name, err)
		return nil
	}
	pause, known := watch.Statuses[pauseID]
	if s.record.SharePID && (!known || pause.Exited()) {
		watch.Close()
		return nil
	}
	s.watch, s.monitorPID, s.pausePID = watch, watch.PID, pause.PID
	for _, ip := range s.record.IPs {
		if address, err := netip.ParseAddr(ip); err == nil {
			n.network.Adopt(s.id, address)
		}
	}
	return nil
}

// adoptContainers prefers what the monitor says to what the files say.
func (n *node) adoptContainers(s *sandbox, live map[string]monitor.Status) error {
	entries, _ := os.ReadDir(filepath.Join(s.dir, containersDir)) // A removal that was cut short may have taken it.
	var failure error
	for _, entry := range entries {
		c := s.newContainer(entry.Name())
		recordErr := monitor.ReadRecord(filepath.Join(c.dir, containerFile), &c.record)
		status, isLive := live[c.id]
		var statusErr error
		if !isLive {
			status, statusErr = monitor.ReadStatus(c.dir)
		}
		if err := cmp.Or(recordErr, statusErr); monitor.IsMissingRecord(err) { // It never started.
			failure = errors.Join(failure, n.discardContainer(c))
			continue
		} else if err != nil {
			return err
		}
		s.containers = append(s.containers, c)
		if n.setStatus(c, status); !isLive && s.watch != nil || s.stopped {
			n.settle(c)
		}
		if c.hasExited() {
			n.releaseOrWarn(c)
		}
	}
	slices.SortFunc(s.containers, func(a, b *container) int { return a.record.CreatedAt.Compare(b.record.CreatedAt) })
	return failure
}

// discardUnrecorded removes a sandbox whose record was never written, or was lost in a power cut.
func (n *node) discardUnrecorded(s *sandbox) error {
	failure := n.dismantle(s)
	for _, home := range n.recordedHomes() {
		for _, tier := range []string{cgroup.GuaranteedTier, cgroup.BurstableTier, cgroup.BestEffortTier} {
			failure = errors.Join(failure, n.podCgroup(home, tier, s.id).Remove())
		}
	}
	entries, _ := os.ReadDir(filepath.Join(s.dir, containersDir))
	for _, entry := range entries {
		failure = errors.Join(failure, n.release(s.newContainer(entry.Name())))
	}
	if failure != nil {
		return failure
	}
	return os.RemoveAll(s.dir)
}
