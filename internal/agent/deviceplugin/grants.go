package deviceplugin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// grant is the devices that one container has of one resource, and what their plugin said that it needs for them.
type grant struct {
	Pod       types.UID           `json:"pod"`
	Container string              `json:"container"`
	Resource  corev1.ResourceName `json:"resource"`
	IDs       []string            `json:"ids"`
	PreStart  bool                `json:"preStart,omitempty"`

	Answer *api.ContainerAllocateResponse `json:"answer"`
}

func (m *Manager) grantsWhere(selected func(grant) bool) []grant {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.grants), func(g grant) bool { return !selected(g) })
}

// Holds reports whether a pod has devices.
func (m *Manager) Holds(pod types.UID) bool {
	return len(m.grantsWhere(func(g grant) bool { return g.Pod == pod })) > 0
}

// Pods lists those that have.
func (m *Manager) Pods() (pods []types.UID) {
	for _, g := range m.grantsWhere(func(grant) bool { return true }) {
		pods = append(pods, g.Pod)
	}
	return pods
}

// Release frees a pod's devices.
func (m *Manager) Release(pod types.UID) error {
	if !m.Holds(pod) {
		return nil
	}
	defer m.changed()
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.save(slices.DeleteFunc(slices.Clone(m.grants), func(g grant) bool { return g.Pod == pod }))
}

// Equip adds a container's devices to its config, before each of its starts.
func (m *Manager) Equip(ctx context.Context, pod types.UID, container string, config *runtime.ContainerConfig) error {
	for _, g := range m.grantsWhere(func(g grant) bool { return g.Pod == pod && g.Container == container }) {
		if g.PreStart {
			if err := m.preStart(ctx, g); err != nil {
				return err
			}
		}
		m.apply(g.Answer, config)
	}
	return nil
}

func (m *Manager) preStart(ctx context.Context, g grant) error {
	plugin, _, err := m.offer(g.Resource)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := plugin.PreStartContainer(ctx, &api.PreStartContainerRequest{DevicesIds: g.IDs}); err != nil {
		return fmt.Errorf("device plugin PreStartContainer rpc failed with err: %w", err)
	}
	return nil
}

// apply puts the plugin's variables and mounts first, so that those of the pod win.
func (m *Manager) apply(answer *api.ContainerAllocateResponse, config *runtime.ContainerConfig) {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(answer.Envs)) {
		env = append(env, name+"="+answer.Envs[name])
	}
	var mounts []runtime.Mount
	for _, mount := range answer.Mounts {
		mounts = append(mounts, runtime.Mount{HostPath: m.dir.Resolve(mount.HostPath), ContainerPath: mount.ContainerPath, ReadOnly: mount.ReadOnly})
	}
	config.Env, config.Mounts = append(env, config.Env...), append(mounts, config.Mounts...)
	for _, d := range answer.Devices {
		config.Devices = append(config.Devices, runtime.Device{HostPath: m.dir.Resolve(d.HostPath), ContainerPath: d.ContainerPath, Permissions: d.Permissions})
	}
	for _, d := range answer.CdiDevices {
		config.CDIDevices = append(config.CDIDevices, d.Name)
	}
	if config.Annotations == nil {
		config.Annotations = map[string]string{}
	}
	maps.Copy(config.Annotations, answer.Annotations)
}
