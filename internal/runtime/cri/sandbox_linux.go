package cri

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
)

type sandbox struct {
	id     string
	config runtime.SandboxConfig
	// cgroup has no folders where systemd makes the groups.
	cgroup cgroup.Group

	// changing orders the caller's changes against the clean-up after the sandbox's death. It guards stopped.
	changing sync.Mutex
	stopped  bool

	state      runtime.Sandbox
	containers []*container
}

func (n *node) newSandbox(config runtime.SandboxConfig) *sandbox {
	return &sandbox{config: config, cgroup: n.podCgroup(config)}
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
	if config.Users.Count > 0 && !n.setup.userNamespaces {
		return runtime.Sandbox{}, n.tooOld("hostUsers: false")
	}
	if !config.HostNetwork {
		if err := n.prepareNetwork(ctx); err != nil {
			return runtime.Sandbox{}, err
		}
	}
	s := n.newSandbox(config)
	s.changing.Lock()
	defer s.changing.Unlock()
	// A request that was abandoned half way would leave a sandbox that nobody knows of.
	ctx = context.WithoutCancel(ctx)
	if err := n.buildSandbox(ctx, s); err != nil {
		n.forgetSandbox(s)
		return runtime.Sandbox{}, errors.Join(err, n.discardSandboxes(ctx, config.UID), n.removeCgroup(s))
	}
	return s.state, nil
}

func (n *node) buildSandbox(ctx context.Context, s *sandbox) error {
	if err := n.createCgroup(s); err != nil {
		return err
	}
	if err := n.limitPod(s, s.config.Resources); err != nil {
		return err
	}
	made, err := n.pods.RunPodSandbox(ctx, &criv1.RunPodSandboxRequest{Config: n.sandboxRequest(s), RuntimeHandler: s.config.Handler})
	if err != nil {
		return err
	}
	if err := n.admitSandbox(ctx, s, made.PodSandboxId); err != nil {
		return err
	}
	if !s.state.Ready {
		return errors.New("the sandbox ended at once: containerd's sandbox image must run until it is stopped")
	}
	if s.config.HostNetwork {
		return nil
	}
	return n.checkAddresses(s.state.IPs)
}

// admitSandbox lists a sandbox before it reads the state, so that no news of its death is missed.
func (n *node) admitSandbox(ctx context.Context, s *sandbox, id string) error {
	n.mu.Lock()
	s.id, s.state = id, runtime.Sandbox{SandboxMeta: s.config.SandboxMeta, ID: id}
	n.sandboxes[id] = s
	n.mu.Unlock()
	answer, err := n.pods.PodSandboxStatus(ctx, &criv1.PodSandboxStatusRequest{PodSandboxId: id})
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	s.state.CreatedAt, s.state.Ready = time.Unix(0, answer.Status.CreatedAt), answer.Status.State == criv1.PodSandboxState_SANDBOX_READY
	if address := answer.Status.GetNetwork().GetIp(); address != "" && !s.config.HostNetwork {
		s.state.IPs = []string{address}
	}
	return nil
}

// discardSandboxes removes what failed requests have left of a pod, which would block its sandbox's name. If
// containerd cannot be asked, the pod's next failure does it.
func (n *node) discardSandboxes(ctx context.Context, uid string) (failure error) {
	filter := &criv1.PodSandboxFilter{LabelSelector: map[string]string{nodeLabel: n.name, podUIDLabel: uid}}
	listed, _ := n.pods.ListPodSandbox(ctx, &criv1.ListPodSandboxRequest{Filter: filter})
	for _, item := range listed.GetItems() {
		if _, err := n.sandbox(item.Id); err != nil {
			_, err := n.pods.RemovePodSandbox(ctx, &criv1.RemovePodSandboxRequest{PodSandboxId: item.Id})
			failure = errors.Join(failure, err)
		}
	}
	return failure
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
	return n.limitPod(s, resources)
}

func (n *node) StopSandbox(ctx context.Context, id string) error {
	s, err := n.sandbox(id)
	if err != nil {
		return nil
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	return n.stopSandbox(ctx, s)
}

// stopSandbox may be repeated after a failure or a crash. The caller holds s.changing.
func (n *node) stopSandbox(ctx context.Context, s *sandbox) error {
	if s.stopped {
		return nil
	}
	n.mu.Lock()
	s.state.Ready = false
	n.mu.Unlock()
	if _, err := n.pods.StopPodSandbox(ctx, &criv1.StopPodSandboxRequest{PodSandboxId: s.id}); ignoreNotFound(err) != nil {
		return err
	}
	for _, c := range n.containersOf(s) {
		if err := n.awaitExit(ctx, c); err != nil {
			return err
		}
	}
	if err := n.removeCgroup(s); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	s.stopped, s.state.IPs = true, nil
	return nil
}

func (n *node) RemoveSandbox(ctx context.Context, id string) error {
	s, err := n.sandbox(id)
	if err != nil {
		return nil
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	if err := n.stopSandbox(ctx, s); err != nil {
		return err
	}
	if _, err := n.pods.RemovePodSandbox(ctx, &criv1.RemovePodSandboxRequest{PodSandboxId: id}); ignoreNotFound(err) != nil {
		return err
	}
	n.forgetSandbox(s)
	return nil
}

func (n *node) forgetSandbox(s *sandbox) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.sandboxes, s.id)
	for _, c := range s.containers {
		delete(n.containers, c.id)
	}
}

func (n *node) ListSandboxes(context.Context) ([]runtime.Sandbox, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	list := make([]runtime.Sandbox, 0, len(n.sandboxes))
	for _, s := range n.sandboxes {
		list = append(list, s.state)
	}
	slices.SortFunc(list, func(a, b runtime.Sandbox) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return list, nil
}

// firstProcess returns the ID of the process that holds a sandbox's namespaces.
func (n *node) firstProcess(ctx context.Context, sandboxID string) (int, error) {
	answer, err := n.pods.PodSandboxStatus(ctx, &criv1.PodSandboxStatusRequest{PodSandboxId: sandboxID, Verbose: true})
	if err != nil {
		return 0, err
	}
	var info struct{ PID int }
	if err := json.Unmarshal([]byte(answer.Info["info"]), &info); err != nil || info.PID == 0 {
		return 0, fmt.Errorf("%s names no process of sandbox %s", n.Name(), sandboxID)
	}
	return info.PID, nil
}
