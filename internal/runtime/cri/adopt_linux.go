package cri

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
)

// inventory lists what has the node's label.
func (n *node) inventory(ctx context.Context) ([]*criv1.PodSandbox, []*criv1.Container, error) {
	ours := map[string]string{nodeLabel: n.name}
	sandboxes, err := n.pods.ListPodSandbox(ctx, &criv1.ListPodSandboxRequest{Filter: &criv1.PodSandboxFilter{LabelSelector: ours}})
	if err != nil {
		return nil, nil, err
	}
	containers, err := n.pods.ListContainers(ctx, &criv1.ListContainersRequest{Filter: &criv1.ContainerFilter{LabelSelector: ours}})
	return sandboxes.Items, containers.GetContainers(), err
}

// adopt takes over what an earlier process has started.
func (n *node) adopt(ctx context.Context) error {
	sandboxes, containers, err := n.inventory(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(containers, func(a, b *criv1.Container) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	for _, item := range sandboxes {
		s, err := n.adoptSandbox(ctx, item)
		if err != nil {
			return fmt.Errorf("sandbox %s: %w", item.Id, err)
		}
		for _, member := range containers {
			if member.PodSandboxId != s.id {
				continue
			}
			if err := n.adoptContainer(ctx, s, member); err != nil {
				return fmt.Errorf("container %s: %w", member.Id, err)
			}
		}
		if !s.state.Ready {
			if err := n.bury(ctx, s); err != nil {
				n.warn("Cleaning up after pod %s/%s failed: %v", s.config.Namespace, s.config.Name, err)
			}
		}
	}
	return nil
}

func (n *node) adoptSandbox(ctx context.Context, item *criv1.PodSandbox) (*sandbox, error) {
	var config runtime.SandboxConfig
	if err := json.Unmarshal([]byte(item.Annotations[recordAnnotation]), &config); err != nil {
		return nil, err
	}
	s := n.newSandbox(config)
	if cgroup.TierOf(config.QOSClass) == cgroup.BurstableTier {
		n.burstable[s] = config.Resources.CPURequestMillis
	}
	return s, ignoreNotFound(n.admitSandbox(ctx, s, item.Id))
}

func (n *node) adoptContainer(ctx context.Context, s *sandbox, item *criv1.Container) error {
	var record containerRecord
	if err := json.Unmarshal([]byte(item.Annotations[recordAnnotation]), &record); err != nil {
		return err
	}
	answer, err := n.pods.ContainerStatus(ctx, &criv1.ContainerStatusRequest{ContainerId: item.Id})
	if err != nil {
		return ignoreNotFound(err)
	}
	if neverRan(answer.Status) {
		// This fails while containerd is still giving up the start. The next one's failure then removes it.
		_, _ = n.pods.RemoveContainer(ctx, &criv1.RemoveContainerRequest{ContainerId: item.Id})
		return nil
	}
	record.Resources = resized(record.Resources, answer.Status.GetResources().GetLinux())
	c := n.newContainer(s, item.Id, record)
	c.state = withStatus(c.state, answer.Status)
	n.list(c)
	return nil
}

// neverRan reports whether the end of the earlier process cut a start short, which is not the container's failure.
func neverRan(status *criv1.ContainerStatus) bool {
	return status.State == criv1.ContainerState_CONTAINER_CREATED ||
		status.Reason == runtime.ReasonStartError && strings.Contains(status.Message, context.Canceled.Error())
}

// resized brings the resources that a container started with up to date, as an annotation cannot be changed.
func resized(r runtime.Resources, inForce *criv1.LinuxContainerResources) runtime.Resources {
	if inForce == nil || inForce.CpuPeriod == 0 {
		return r
	}
	r.MemoryLimitBytes, r.CPULimitMillis = inForce.MemoryLimitInBytes, inForce.CpuQuota*1000/inForce.CpuPeriod
	if inForce.CpuShares != cgroup.Shares(r.CPURequestMillis) {
		r.CPURequestMillis = (inForce.CpuShares*1000 + 1023) / 1024
	}
	r.CPUs, r.MemoryNodes = inForce.CpusetCpus, inForce.CpusetMems
	return r
}
