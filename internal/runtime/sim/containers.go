package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const codeKilled = 137

// Forever is the run time of a container that never exits by itself.
const Forever time.Duration = -1

// Fate is how one run of a container goes.
type Fate struct {
	RunTime  time.Duration
	ExitCode int
	// StopTime is how long it takes to exit once told to stop, and StopCode the code with which it then exits.
	StopTime time.Duration
	StopCode int
	// CPUMillis is cut to the limit. MemoryBytes above the limit has the container killed at once.
	CPUMillis, MemoryBytes int64
}

// Script gives the fate of each run of a pod's containers. Without one they run forever and stop at once.
type Script func(container string, attempt int) Fate

type container struct {
	runtime.Container
	sandbox           *sandbox
	stoppedAt, killAt time.Time // zero until it is told to stop

	cpuTime   time.Duration // up to meteredAt
	meteredAt time.Time
	cpuMillis int64
}

// Direct sets a pod's script, also for the containers that run already. Nil forgets it.
func (r *Runtime) Direct(uid string, script Script) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.scripts, uid); script == nil {
		return
	}
	r.scripts[uid] = script
	for _, s := range r.sandboxes {
		if s.UID == uid {
			for _, c := range s.containers {
				r.exits.Add(c.ID)
			}
		}
	}
}

// add needs the lock.
func (r *Runtime) add(s *sandbox, record runtime.Container) *container {
	c := &container{Container: record, sandbox: s}
	c.SandboxID = s.ID
	s.containers = append(s.containers, c)
	r.containers[c.ID] = c
	return c
}

func (r *Runtime) StartContainer(_ context.Context, sandboxID string, config runtime.ContainerConfig) (runtime.Container, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, err := r.sandbox(sandboxID)
	if err != nil {
		return runtime.Container{}, err
	}
	image, err := r.image(config.Image)
	if err != nil {
		return runtime.Container{}, err
	}
	now := r.clock.Now()
	c := r.add(s, runtime.Container{
		ContainerMeta: config.ContainerMeta, ID: newID(), Image: config.Image, ImageRef: image.Ref(),
		Resources: config.Resources, Running: true, CreatedAt: now, StartedAt: now,
	})
	r.exits.Add(c.ID)
	return c.Container, nil
}

// StopContainer does not wait for the exit, since on a test's clock that would hold up whoever moves the clock.
// Watch tells of it.
func (r *Runtime) StopContainer(_ context.Context, id string, grace time.Duration) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.containers[id]; c != nil {
		if c.stoppedAt.IsZero() {
			c.stoppedAt = r.clock.Now()
		}
		c.killAt = r.clock.Now().Add(grace)
		r.exits.Add(id)
	}
	return nil
}

func (r *Runtime) exitIfDue(_ context.Context, id string) error {
	r.mu.Lock()
	c, now := r.containers[id], r.clock.Now()
	if c == nil || !c.Running {
		r.mu.Unlock()
		return nil
	}
	fate := r.fateOf(c)
	c.meter(now, fate)
	at, code := c.end(fate)
	due := !at.IsZero() && !at.After(now)
	if c.outOfMemory(fate) {
		c.exit(now, codeKilled)
		c.Reason, due = runtime.ReasonOOMKilled, true
	} else if due {
		c.exit(now, code)
	}
	sandbox, changed := c.sandbox.Sandbox, r.changed
	r.mu.Unlock()
	if due {
		changed(sandbox, id)
	} else if !at.IsZero() {
		r.exits.AddAt(id, at)
	}
	return nil
}

// fateOf needs the lock.
func (r *Runtime) fateOf(c *container) Fate {
	if script := r.scripts[c.sandbox.UID]; script != nil {
		return script(c.Name, c.Attempt)
	}
	return Fate{RunTime: Forever}
}

// end returns the first of the ways in which the container exits, or the zero time if there is none.
func (c *container) end(fate Fate) (at time.Time, code int) {
	consider := func(when time.Time, with int) {
		if at.IsZero() || when.Before(at) {
			at, code = when, with
		}
	}
	if fate.RunTime != Forever {
		consider(c.StartedAt.Add(fate.RunTime), fate.ExitCode)
	}
	if !c.stoppedAt.IsZero() {
		if fate.StopTime != Forever {
			consider(c.stoppedAt.Add(fate.StopTime), fate.StopCode)
		}
		consider(c.killAt, codeKilled)
	}
	return at, code
}

func (c *container) exit(now time.Time, code int) {
	if !c.Running {
		return
	}
	c.Running, c.FinishedAt, c.ExitCode, c.Reason = false, now, code, runtime.ReasonCompleted
	if code != 0 {
		c.Reason = runtime.ReasonError
	}
}

func (r *Runtime) RemoveContainer(_ context.Context, id string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.containers[id]; c != nil {
		delete(r.containers, id)
		c.sandbox.containers = slices.DeleteFunc(c.sandbox.containers, func(other *container) bool { return other == c })
	}
	return nil
}

func (r *Runtime) UpdateContainer(_ context.Context, id string, resources runtime.Resources) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.containers[id]
	if c == nil {
		return fmt.Errorf("container %s: %w", id, runtime.ErrNotFound)
	}
	c.Resources = resources
	r.exits.Add(id)
	return nil
}

func (r *Runtime) ListContainers(_ context.Context, sandboxID string) ([]runtime.Container, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, err := r.sandbox(sandboxID)
	if err != nil {
		return nil, err
	}
	list := make([]runtime.Container, len(s.containers))
	for i, c := range s.containers {
		list[i] = c.Container
	}
	return list, nil
}

func (r *Runtime) Exec(context.Context, string, []string) (runtime.ExecResult, error) {
	return runtime.ExecResult{}, errors.New("a simulated container runs no commands")
}
