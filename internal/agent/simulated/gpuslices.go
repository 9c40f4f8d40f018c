package simulated

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// sliceWriters is large because writes that wait together share a sync.
const sliceWriters = 32

// GPUPublisher does what a driver would for the GPUs of simulated nodes.
type GPUPublisher struct {
	devices map[string][]v1beta1.Device // by node
}

// NewGPUPublisher checks the GPUs of so many nodes.
func NewGPUPublisher(nodes int, gpus []GPUs, r *release.Release) (GPUPublisher, error) {
	devices, err := devicesByNode(nodes, gpus)
	if err == nil && len(devices) > 0 && !r.Enabled("DynamicResourceAllocation") {
		err = errors.New("they need the feature gate DynamicResourceAllocation: turn it on")
	}
	if err != nil {
		return GPUPublisher{}, fmt.Errorf("simulated GPUs: %w", err)
	}
	return GPUPublisher{devices}, nil
}

// Publish stores the DeviceClass and a ResourceSlice for each node, and removes the slices that an earlier start
// made and this one does not. What fails, say at a webhook, is tried again in the background.
func (p GPUPublisher) Publish(ctx context.Context, c client.Interface, queues *queue.Group, log *slog.Logger) {
	publish := func(ctx context.Context, _ struct{}) error { return p.publish(ctx, c) }
	if err := publish(ctx, struct{}{}); err != nil {
		log.Warn("the simulated GPUs are not published yet", "error", err)
		queue.New(queues, "simulated GPUs", 1, publish).Add(struct{}{})
	}
}

func sliceName(node string) string { return node + "-" + GPUDriver }

func (p GPUPublisher) publish(ctx context.Context, c client.Interface) error {
	stored, err := client.ResourceSlices.On(c).List(ctx, "")
	if err != nil {
		return err
	}
	var writes errgroup.Group
	writes.SetLimit(sliceWriters)
	for _, slice := range stored {
		if slice.Name == sliceName(slice.Spec.NodeName) && p.devices[slice.Spec.NodeName] == nil {
			writes.Go(func() error { return client.ResourceSlices.On(c).Delete(ctx, "", slice.Name, metav1.DeleteOptions{}) })
		}
	}
	if len(p.devices) > 0 {
		writes.Go(func() error { return publishClass(ctx, c) })
	}
	for node, devices := range p.devices {
		writes.Go(func() error { return publishSlice(ctx, c, node, devices) })
	}
	return writes.Wait()
}

// publishClass leaves a class alone that exists, to which a user may have added configuration.
func publishClass(ctx context.Context, c client.Interface) error {
	_, err := client.DeviceClasses.On(c).Get(ctx, "", GPUDriver)
	if apierrors.IsNotFound(err) {
		selector := v1beta1.DeviceSelector{CEL: &v1beta1.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", GPUDriver)}}
		_, err = client.DeviceClasses.On(c).Create(ctx, &v1beta1.DeviceClass{
			ObjectMeta: metav1.ObjectMeta{Name: GPUDriver}, Spec: v1beta1.DeviceClassSpec{Selectors: []v1beta1.DeviceSelector{selector}},
		})
	}
	return err
}

func publishSlice(ctx context.Context, c client.Interface, nodeName string, devices []v1beta1.Device) error {
	node, err := client.Nodes.On(c).Get(ctx, "", nodeName)
	if err != nil {
		return err
	}
	slices := client.ResourceSlices.On(c)
	wanted := &v1beta1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: sliceName(nodeName)},
		Spec: v1beta1.ResourceSliceSpec{
			Driver: GPUDriver, NodeName: nodeName, Pool: v1beta1.ResourcePool{Name: nodeName, Generation: 1, ResourceSliceCount: 1}, Devices: devices,
		},
	}
	write := slices.Create
	if old, err := slices.Get(ctx, "", wanted.Name); err == nil {
		if equality.Semantic.DeepEqual(old.Spec.Devices, devices) && metav1.IsControlledBy(old, node) {
			return nil
		}
		wanted.ObjectMeta, wanted.Spec.Pool.Generation, write = old.ObjectMeta, old.Spec.Pool.Generation+1, slices.Update
	}
	wanted.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: client.Nodes.Kind, Name: nodeName, UID: node.UID, Controller: new(true)}}
	_, err = write(ctx, wanted)
	return err
}
