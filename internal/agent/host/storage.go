package host

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/csi"
	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/volume"
	"github.com/pinnace-k8s/pinnace/internal/localvolume"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/footprint"
)

// storage is what a machine has for the volumes that outlive a pod.
type storage struct {
	drivers *csi.Manager
	disk    *diskWatch
	sharing sync.Mutex // held while the node's folder is made a shared mount
}

func (m *machine) startStorage(ctx context.Context, node agent.Facilities) (err error) {
	dir := nodedir.Dir(m.config.Dir)
	m.storage.disk = newDiskWatch(dir.Join(localvolume.Folder), node)
	m.storage.drivers, err = csi.Start(ctx, csi.Config{
		Node: m.config.Name, Dir: dir, Client: node.Client, Queues: node.Queues, Events: node.Events, Wake: node.RetryPod,
	})
	return err
}

// RemoveVolume deletes the data of one of the built-in provisioner's volumes.
func (m *machine) RemoveVolume(name string) error {
	return volume.RemoveBuiltIn(nodedir.Dir(m.config.Dir), name)
}

// allowPropagation lets mounts pass between the node and a container at a path, if that is in the node's folder.
func (m *machine) allowPropagation(source string) error {
	if nodedir.Dir(m.config.Dir).Alias(source) == source {
		return nil
	}
	m.storage.sharing.Lock()
	defer m.storage.sharing.Unlock()
	return footprint.Share(m.config.Dir)
}

func (s *site) volumeDevices(pod *corev1.Pod, m lifecycle.Member) ([]runtime.Device, error) {
	var devices []runtime.Device
	for _, asked := range m.VolumeDevices {
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == asked.Name })
		if i < 0 {
			return nil, fmt.Errorf("cannot find volume %q to pass into container %q", asked.Name, m.Name)
		}
		source, err := s.volumes.Device(pod.Spec.Volumes[i])
		if err != nil {
			return nil, err
		}
		device := runtime.Device{HostPath: source, ContainerPath: path.Join("/", asked.DevicePath), Permissions: "rwm"}
		if s.volumes.ReadOnly(pod.Spec.Volumes[i]) {
			device.Permissions = "r"
		}
		devices = append(devices, device)
	}
	return devices, nil
}

// releaseVolumes does not wait for the drivers. It turns to them last, since a subPath keeps their mounts busy.
func (s *site) releaseVolumes() error {
	s.storage.disk.remove(s.uid)
	if err := s.volumes.Unmount(); err != nil {
		return err
	}
	s.storage.drivers.Release(s.uid)
	return nil
}
