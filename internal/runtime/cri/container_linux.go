package cri

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/grpc"
	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/image"
)

const (
	unknownExitCode = 255
	maxExecOutput   = 10 << 10
)

// A containerRecord is what CRI does not keep of a container. It is stored with it, as an annotation.
type containerRecord struct {
	runtime.ContainerMeta
	Image, ImageRef string
	Log             runtime.LogConfig
	Resources       runtime.Resources
}

type container struct {
	id      string
	sandbox *sandbox
	log     runtime.LogConfig

	// state is final once it has a FinishedAt.
	state runtime.Container
}

// newContainer makes a container known to events. It is listed only once it is among its sandbox's.
func (n *node) newContainer(s *sandbox, id string, record containerRecord) *container {
	c := &container{id: id, sandbox: s, log: record.Log, state: runtime.Container{
		ContainerMeta: record.ContainerMeta, ID: id, SandboxID: s.id, Image: record.Image, ImageRef: record.ImageRef,
		FullImage: image.FullName(record.Image), LogPath: record.Log.Path, Resources: record.Resources,
	}}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.containers[id] = c
	return c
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

func (n *node) stateOf(c *container) runtime.Container {
	n.mu.Lock()
	defer n.mu.Unlock()
	return c.state
}

func exited(state runtime.Container) bool { return !state.FinishedAt.IsZero() }

func (n *node) StartContainer(ctx context.Context, sandboxID string, config runtime.ContainerConfig) (runtime.Container, error) {
	s, err := n.sandbox(sandboxID)
	if err != nil {
		return runtime.Container{}, err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	if !s.state.Ready {
		return runtime.Container{}, fmt.Errorf("sandbox %s is not running", sandboxID)
	}
	// A start that was abandoned half way would leave a container that nobody knows of.
	ctx = context.WithoutCancel(ctx)
	c, err := n.createContainer(ctx, s, config)
	if err != nil {
		return runtime.Container{}, errors.Join(err, n.discardContainers(ctx, s))
	}
	_, startErr := n.pods.StartContainer(ctx, &criv1.StartContainerRequest{ContainerId: c.id})
	// If containerd went down meanwhile, only it can tell, once it is back, whether the container runs.
	state, err := n.refresh(ctx, c, grpc.WaitForReady(true))
	if err != nil || !state.Running && !exited(state) {
		n.forgetContainer(c)
		return runtime.Container{}, errors.Join(startErr, err, n.discardContainers(ctx, s))
	}
	n.list(c)
	if state.Reason == runtime.ReasonStartError {
		return state, &runtime.StartError{Message: state.Message}
	}
	return state, nil
}

func (n *node) createContainer(ctx context.Context, s *sandbox, config runtime.ContainerConfig) (*container, error) {
	image, err := n.ImageStatus(ctx, config.Image)
	if err != nil {
		return nil, err
	}
	if config.Log.Path != "" {
		if err := os.MkdirAll(filepath.Dir(config.Log.Path), 0o700); err != nil {
			return nil, err
		}
	}
	record := containerRecord{ContainerMeta: config.ContainerMeta, Image: config.Image, ImageRef: image.Ref(), Log: config.Log, Resources: config.Resources}
	request, err := n.containerRequest(s, config, image, record)
	if err != nil {
		return nil, err
	}
	made, err := n.pods.CreateContainer(ctx, request)
	if err != nil {
		return nil, err
	}
	return n.newContainer(s, made.ContainerId, record), nil
}

// list shows a container that has been started.
func (n *node) list(c *container) {
	n.mu.Lock()
	c.sandbox.containers = append(c.sandbox.containers, c)
	running := c.state.Running
	n.mu.Unlock()
	if !running {
		n.notify(c.sandbox, c.id)
	} else if err := n.logs.add(c.log); err != nil {
		n.warn("The log %s will not be rotated: %v", c.log.Path, err)
	}
}

// discardContainers removes what failed requests have left in a sandbox, which would block a container's name. If
// containerd cannot be asked, the next failure does it.
func (n *node) discardContainers(ctx context.Context, s *sandbox) (failure error) {
	listed, _ := n.pods.ListContainers(ctx, &criv1.ListContainersRequest{Filter: &criv1.ContainerFilter{PodSandboxId: s.id}})
	for _, item := range listed.GetContainers() {
		if _, err := n.container(item.Id); err != nil {
			_, err := n.pods.RemoveContainer(ctx, &criv1.RemoveContainerRequest{ContainerId: item.Id})
			failure = errors.Join(failure, err)
		}
	}
	return failure
}

// refresh reads a container's state from containerd, and tells of an exit.
func (n *node) refresh(ctx context.Context, c *container, options ...grpc.CallOption) (runtime.Container, error) {
	if state := n.stateOf(c); exited(state) {
		return state, nil
	}
	answer, err := n.pods.ContainerStatus(ctx, &criv1.ContainerStatusRequest{ContainerId: c.id}, options...)
	if ignoreNotFound(err) != nil {
		return runtime.Container{}, err
	}
	n.mu.Lock()
	news := !exited(c.state)
	if news {
		c.state = withStatus(c.state, answer.GetStatus())
	}
	state, ready := c.state, c.sandbox.state.Ready
	n.mu.Unlock()
	if news && exited(state) && ready { // A sandbox that is going tells of its end as a whole.
		n.notify(c.sandbox, c.id)
	}
	return state, nil
}

// withStatus takes nil to mean that someone else has removed the container.
func withStatus(state runtime.Container, status *criv1.ContainerStatus) runtime.Container {
	if status == nil {
		state.Running, state.FinishedAt, state.ExitCode, state.Reason = false, time.Now(), unknownExitCode, runtime.ReasonUnknown
		return state
	}
	if state.CreatedAt = time.Unix(0, status.CreatedAt); status.StartedAt != 0 {
		state.StartedAt = time.Unix(0, status.StartedAt)
	}
	switch status.State {
	case criv1.ContainerState_CONTAINER_RUNNING, criv1.ContainerState_CONTAINER_UNKNOWN: // It must not run twice at once.
		state.Running = true
	case criv1.ContainerState_CONTAINER_EXITED:
		state.Running, state.FinishedAt, state.ExitCode = false, time.Unix(0, status.FinishedAt), int(status.ExitCode)
		state.Reason, state.Message = status.Reason, status.Message
	}
	return state
}

func (n *node) awaitExit(ctx context.Context, c *container) error {
	return await(ctx, func() (bool, error) {
		state, err := n.refresh(ctx, c)
		return exited(state), err
	})
}

func (n *node) StopContainer(ctx context.Context, id string, grace time.Duration) error {
	c, err := n.container(id)
	if err != nil {
		return nil
	}
	_, err = n.pods.StopContainer(ctx, &criv1.StopContainerRequest{ContainerId: id, Timeout: int64(math.Ceil(grace.Seconds()))})
	if ignoreNotFound(err) != nil {
		return err
	}
	return n.awaitExit(ctx, c)
}

func (n *node) RemoveContainer(ctx context.Context, id string) error {
	c, err := n.container(id)
	if err != nil {
		return nil
	}
	if _, err := n.pods.RemoveContainer(ctx, &criv1.RemoveContainerRequest{ContainerId: id}); ignoreNotFound(err) != nil {
		return err
	}
	n.forgetContainer(c)
	return nil
}

func (n *node) forgetContainer(c *container) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.containers, c.id)
	c.sandbox.containers = slices.DeleteFunc(c.sandbox.containers, func(other *container) bool { return other == c })
}

func (n *node) UpdateContainer(ctx context.Context, id string, resources runtime.Resources) error {
	c, err := n.container(id)
	if err != nil {
		return err
	}
	if _, err := n.pods.UpdateContainerResources(ctx, &criv1.UpdateContainerResourcesRequest{ContainerId: id, Linux: c.sandbox.limitsOf(resources)}); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	c.state.Resources = resources
	return nil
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
		list[i] = c.state
	}
	return list, nil
}

func (n *node) Exec(ctx context.Context, id string, command []string) (runtime.ExecResult, error) {
	if _, err := n.container(id); err != nil {
		return runtime.ExecResult{}, err
	}
	// With a deadline of its own, containerd might fail the call before ctx has ended, and with another error.
	call, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	answer, err := n.pods.ExecSync(call, &criv1.ExecSyncRequest{ContainerId: id, Cmd: command})
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	output := slices.Concat(answer.GetStdout(), answer.GetStderr())
	return runtime.ExecResult{ExitCode: int(answer.GetExitCode()), Output: output[:min(len(output), maxExecOutput)]}, err
}
