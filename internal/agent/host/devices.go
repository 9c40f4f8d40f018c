package host

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/deviceplugin"
	"github.com/pinnace-k8s/pinnace/internal/agent/dra"
	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/plugins"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// devices joins the two ways in which a pod gets devices: by claims, and as extended resources.
type devices struct {
	claims    *dra.Manager
	resources *deviceplugin.Manager
	claimsOn  bool
}

func (d *devices) open(config Config) error {
	var claimsErr, resourcesErr error
	d.claims, claimsErr = dra.Open(nodedir.Dir(config.Dir), config.Name, dra.CallTimeout)
	d.resources, resourcesErr = deviceplugin.Open(nodedir.Dir(config.Dir))
	return errors.Join(claimsErr, resourcesErr)
}

// start adds the handlers of both kinds of driver.
func (d *devices) start(ctx context.Context, node agent.Facilities, handlers map[string]plugins.Handler) error {
	if d.claimsOn = node.Release.Enabled("DynamicResourceAllocation"); d.claimsOn {
		handlers[registration.DRAPlugin] = d.claims
	}
	handlers[registration.DevicePlugin] = d.resources
	if err := d.resources.Start(ctx, node); err != nil {
		node.Log.Warn("no device plugin can register at kubelet.sock until the next start", "error", err)
	}
	return d.claims.Start(ctx, node)
}

// holders lists the pods that have devices.
func (d *devices) holders() []types.UID {
	if !d.claimsOn {
		return d.resources.Pods()
	}
	return append(d.claims.Pods(), d.resources.Pods()...)
}

func (d *devices) claimedBy(pod *corev1.Pod) bool {
	return d.claimsOn && len(pod.Spec.ResourceClaims) > 0
}

// equip adds a container's devices to its config.
func (d *devices) equip(ctx context.Context, pod *corev1.Pod, m lifecycle.Member, config *runtime.ContainerConfig) error {
	if d.claimedBy(pod) {
		names, err := d.claims.CDIDevices(pod, m.Container)
		if err != nil {
			return err
		}
		config.CDIDevices = append(config.CDIDevices, names...)
	}
	return d.resources.Equip(ctx, pod.UID, m.Name, config)
}

func (s *site) NeedsDevices(pod *corev1.Pod) bool {
	return s.devices.claimedBy(pod) || s.devices.resources.Concerns(pod)
}

func (s *site) PrepareDevices(ctx context.Context, pod *corev1.Pod) *lifecycle.Event {
	if err := s.devices.resources.Allocate(ctx, pod); err != nil {
		return &lifecycle.Event{Warning: true, Reason: "FailedAllocateDevices", Message: fmt.Sprintf("Allocate failed due to %v", err)}
	}
	if !s.devices.claimedBy(pod) {
		return nil
	}
	return agent.FailedPreparation(s.devices.claims.Prepare(ctx, pod))
}

func (s *site) HoldsDevices() bool {
	return s.devices.claimsOn && s.devices.claims.Holds(s.uid) || s.devices.resources.Holds(s.uid)
}

func (s *site) ReleaseDevices(ctx context.Context) *lifecycle.Event {
	err := s.devices.resources.Release(s.uid)
	if s.devices.claimsOn {
		err = errors.Join(err, s.devices.claims.Unprepare(ctx, s.uid))
	}
	if err != nil {
		return &lifecycle.Event{Warning: true, Reason: "FailedReleaseDevices", Message: fmt.Sprintf("Failed to release devices: %v", err)}
	}
	return nil
}
