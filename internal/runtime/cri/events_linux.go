package cri

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	taskevents "github.com/containerd/containerd/api/events"
	eventsv1 "github.com/containerd/containerd/api/services/events/v1"
	"google.golang.org/grpc"
	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// relistDelay is the time between two looks at all pods, while events cannot be relied on.
const relistDelay = time.Second

// follow notices exits until the runtime is closed. It takes containerd's own events, since 1.6 has none in CRI and
// 1.7 gives each of those to only one of its clients. With a runtime that lacks them, it comes down to polling.
func (n *node) follow() {
	for {
		n.listen()
		if sleep(n.open, relistDelay) != nil {
			return
		}
		_ = n.relist(n.open) // If containerd is down, the next subscription makes up for it.
	}
}

// listen waits for containerd to be up, and returns when the subscription breaks.
func (n *node) listen() {
	ctx, cancel := context.WithCancel(n.open)
	defer cancel()
	request := &eventsv1.SubscribeRequest{Filters: []string{`namespace=="` + criNamespace + `",topic=="/tasks/exit"`}}
	events, err := eventsv1.NewEventsClient(n.conn).Subscribe(ctx, request, grpc.WaitForReady(true))
	if err != nil {
		return
	}
	n.background.Go(func() { n.catchUp(ctx) })
	for {
		envelope, err := events.Recv()
		if err != nil {
			return
		}
		var exit taskevents.TaskExit
		if envelope.GetEvent().UnmarshalTo(&exit) != nil || exit.ID != exit.ContainerID { // Commands exit too.
			continue
		}
		if c, err := n.container(exit.ID); err == nil {
			n.background.Go(func() { persist(ctx, func() error { return n.awaitExit(ctx, c) }) })
		} else if s, err := n.sandbox(exit.ID); err == nil {
			n.background.Go(func() { persist(ctx, func() error { return n.bury(ctx, s) }) })
		}
	}
}

// catchUp finds the exits from before a subscription. It looks twice, because containerd does not say when one has
// begun, and CRI shows an exit only some time after its event.
func (n *node) catchUp(ctx context.Context) {
	relist := func() error { return n.relist(ctx) }
	if persist(ctx, relist); sleep(ctx, 3*relistDelay) == nil {
		persist(ctx, relist)
		n.logs.nudge()
	}
}

// persist repeats work until it succeeds or ctx ends.
func persist(ctx context.Context, work func() error) {
	for work() != nil && sleep(ctx, relistDelay) == nil {
	}
}

// relist compares what the node takes to be running with what is.
func (n *node) relist(ctx context.Context) (failure error) {
	n.mu.Lock()
	sandboxes, containers := slices.Collect(maps.Values(n.sandboxes)), slices.Collect(maps.Values(n.containers))
	n.mu.Unlock()
	alive, err := n.alive(ctx)
	if err != nil {
		return err
	}
	for _, c := range containers {
		if !alive[c.id] {
			failure = errors.Join(failure, n.recheck(ctx, c))
		}
	}
	for _, s := range sandboxes {
		if !alive[s.id] {
			failure = errors.Join(failure, n.bury(ctx, s))
		}
	}
	return failure
}

// recheck kills a container of which containerd has lost track, since no event would tell of its end.
func (n *node) recheck(ctx context.Context, c *container) error {
	if exited(n.stateOf(c)) {
		return nil
	}
	answer, _ := n.pods.ContainerStatus(ctx, &criv1.ContainerStatusRequest{ContainerId: c.id})
	if answer.GetStatus().GetState() == criv1.ContainerState_CONTAINER_UNKNOWN {
		return n.StopContainer(ctx, c.id, 0)
	}
	_, err := n.refresh(ctx, c)
	return err
}

// alive returns the IDs of the node's ready sandboxes and running containers.
func (n *node) alive(ctx context.Context) (map[string]bool, error) {
	sandboxes, containers, err := n.inventory(ctx)
	alive := map[string]bool{}
	for _, item := range sandboxes {
		alive[item.Id] = item.State == criv1.PodSandboxState_SANDBOX_READY
	}
	for _, item := range containers {
		alive[item.Id] = item.State == criv1.ContainerState_CONTAINER_RUNNING
	}
	return alive, err
}

// bury stops what is left of a sandbox whose first process has ended, unless the caller has stopped it.
func (n *node) bury(ctx context.Context, s *sandbox) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if _, err := n.sandbox(s.id); err != nil || s.stopped {
		return nil
	}
	if err := n.stopSandbox(ctx, s); err != nil {
		return err
	}
	n.notify(s, "")
	return nil
}
