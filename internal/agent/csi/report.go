package csi

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

const nodeIDAnnotation = "csi.volume.kubernetes.io/nodeid"

// report brings the Node and the CSINode up to date.
func (m *Manager) report(ctx context.Context) error {
	node, err := m.reportUse(ctx)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	m.mu.Lock()
	drivers := slices.SortedFunc(maps.Values(m.drivers), func(a, b *driver) int { return strings.Compare(a.plugin.Name, b.plugin.Name) })
	m.mu.Unlock()
	// A provisioner that finds the topology keys expects the labels to be there.
	if err := m.label(ctx, node, drivers); err != nil {
		return err
	}
	return m.reportDrivers(ctx, node, drivers)
}

// reportUse sets volumesInUse, which keeps those volumes from being detached. It returns the Node as it then is.
func (m *Manager) reportUse(ctx context.Context) (node *corev1.Node, err error) {
	m.reporting.Lock()
	defer m.reporting.Unlock()
	var names []corev1.UniqueVolumeName
	m.mu.Lock()
	for u := range m.uses {
		if u.attaches {
			names = append(names, u.UniqueName())
		}
	}
	m.mu.Unlock()
	slices.Sort(names)
	names = slices.Compact(names)
	nodes := client.Nodes.On(m.Client)
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if node, err = nodes.Get(ctx, "", m.Node); err != nil || slices.Equal(node.Status.VolumesInUse, names) {
			return err
		}
		updated := *node
		updated.Status.VolumesInUse = names
		node, err = nodes.UpdateStatus(ctx, &updated)
		return err
	})
	return node, err
}

// label leaves the topology of a driver that is gone, since volumes refer to it.
func (m *Manager) label(ctx context.Context, node *corev1.Node, drivers []*driver) error {
	updated, ids := *node, map[string]string{}
	updated.Labels, updated.Annotations = maps.Clone(node.Labels), maps.Clone(node.Annotations)
	for _, d := range drivers {
		ids[d.plugin.Name] = d.info.GetNodeId()
		for key, value := range d.topology() {
			if !metav1.HasLabel(updated.ObjectMeta, key) {
				metav1.SetMetaDataLabel(&updated.ObjectMeta, key, value)
			}
		}
	}
	text, err := json.Marshal(ids)
	if delete(updated.Annotations, nodeIDAnnotation); len(ids) > 0 {
		metav1.SetMetaDataAnnotation(&updated.ObjectMeta, nodeIDAnnotation, string(text))
	}
	if err != nil || maps.Equal(updated.Labels, node.Labels) && maps.Equal(updated.Annotations, node.Annotations) {
		return err
	}
	_, err = client.Nodes.On(m.Client).Update(ctx, &updated)
	return err
}

func (m *Manager) reportDrivers(ctx context.Context, node *corev1.Node, drivers []*driver) error {
	wanted := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: m.Node}}
	for _, d := range drivers {
		entry := storagev1.CSINodeDriver{Name: d.plugin.Name, NodeID: d.info.GetNodeId(), TopologyKeys: slices.Sorted(maps.Keys(d.topology()))}
		if limit := d.info.GetMaxVolumesPerNode(); limit > 0 {
			entry.Allocatable = &storagev1.VolumeNodeResources{Count: new(int32(min(limit, math.MaxInt32)))}
		}
		wanted.Spec.Drivers = append(wanted.Spec.Drivers, entry)
	}
	owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: client.Nodes.Kind, Name: node.Name, UID: node.UID}}
	objects := client.CSINodes.On(m.Client)
	old, err := objects.GetLatest(ctx, "", m.Node)
	switch {
	case apierrors.IsNotFound(err) && len(drivers) == 0:
		return nil
	case apierrors.IsNotFound(err):
		wanted.OwnerReferences = owners
		_, err = objects.Create(ctx, wanted)
		return err
	case err != nil || equality.Semantic.DeepEqual(old.Spec, wanted.Spec) && equality.Semantic.DeepEqual(old.OwnerReferences, owners):
		return err
	}
	wanted.ObjectMeta = old.ObjectMeta
	wanted.OwnerReferences = owners
	if _, err = objects.Update(ctx, wanted); apierrors.IsInvalid(err) {
		// An entry cannot be changed, so those that differ go now, and come back with the next try.
		wanted.Spec.Drivers = slices.DeleteFunc(wanted.Spec.Drivers, func(entry storagev1.CSINodeDriver) bool {
			return !slices.ContainsFunc(old.Spec.Drivers, func(had storagev1.CSINodeDriver) bool { return equality.Semantic.DeepEqual(had, entry) })
		})
		_, removalErr := objects.Update(ctx, wanted)
		return errors.Join(err, removalErr)
	}
	return err
}
