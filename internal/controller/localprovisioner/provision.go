package localprovisioner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/localvolume"
)

func volumeName(c *claim) string { return "pvc-" + string(c.UID) }

func (p *provisioner) provision(ctx context.Context, c *claim) error {
	if _, err := p.volumes.Objects.Get(ctx, "", volumeName(c)); !apierrors.IsNotFound(err) {
		return err
	}
	class, err := p.classes.Objects.Get(ctx, "", volumehelpers.GetPersistentVolumeClaimClass(c))
	if err != nil || class.Provisioner != localvolume.Provisioner {
		return controller.IgnoreNotFound(err) // the binder reports a missing class
	}
	subject := events.About(client.PersistentVolumeClaims.Resource, c)
	failed := func(err error) {
		p.events.Warning(subject, "ProvisioningFailed", "failed to provision volume with StorageClass %q: %v", class.Name, err)
	}
	if err := checkRequest(c, class); err != nil {
		failed(err)
		return nil
	}
	if nodeOf(c) == "" {
		return nil
	}
	node, err := p.nodes.Objects.Get(ctx, "", nodeOf(c))
	if apierrors.IsNotFound(err) {
		failed(err)
		return p.askForAnotherNode(ctx, c)
	} else if err != nil {
		return err
	}
	if err := checkNode(node); err != nil {
		failed(err)
		return nil
	}
	v, err := p.volumes.Objects.Create(ctx, newVolume(c, class, node))
	if err != nil {
		failed(err)
		return err
	}
	p.events.Normal(subject, "ProvisioningSucceeded", "Successfully provisioned volume %s", v.Name)
	if err := checkSize(*v.Spec.Capacity.Storage(), node); err != nil {
		p.events.Warning(subject, "Overcommitted", "The volume cannot hold all that the claim asks for: %v", err)
	}
	return nil
}

func (p *provisioner) askForAnotherNode(ctx context.Context, c *claim) error {
	c = c.DeepCopy()
	delete(c.Annotations, volumehelpers.AnnSelectedNode)
	_, err := p.claims.Objects.Update(ctx, c)
	return err
}

func checkRequest(c *claim, class *storagev1.StorageClass) error {
	switch {
	case ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer:
		return errors.New("a local volume is made where its first pod runs; give the class volumeBindingMode: WaitForFirstConsumer")
	case len(class.Parameters) > 0:
		return errors.New("this provisioner takes no parameters; remove them from the class")
	case ptr.Deref(c.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock:
		return errors.New("this provisioner makes only folders; for volumeMode: Block, use a CSI driver or a local PersistentVolume that names a device")
	case c.Spec.Selector != nil:
		return errors.New("a claim with a selector can only bind to a volume that exists; create one, or remove the selector")
	case c.Spec.DataSourceRef != nil || c.Spec.DataSource != nil:
		return errors.New("this provisioner cannot fill a volume from a data source; use a CSI driver, or remove the source")
	case ptr.Deref(c.Spec.VolumeAttributesClassName, "") != "":
		return errors.New("these volumes have no attributes; remove volumeAttributesClassName")
	}
	return nil
}

func checkNode(node *corev1.Node) error {
	switch {
	case !strings.HasSuffix(node.Status.NodeInfo.KubeletVersion, "+pinnace"):
		return fmt.Errorf("node %s is not run by Pinnace, and would not make the folder; use another class there", node.Name)
	case node.Labels[corev1.LabelHostname] == "":
		return fmt.Errorf("node %s has no label %s to tie the volume to; add it, and create the claim again", node.Name, corev1.LabelHostname)
	}
	return nil
}

func checkSize(size resource.Quantity, node *corev1.Node) error {
	if disk := node.Status.Capacity.StorageEphemeral(); size.Cmp(*disk) > 0 {
		return fmt.Errorf("%s is more than the whole disk of node %s, which has %s", &size, node.Name, disk)
	}
	return nil
}

func newVolume(c *claim, class *storagev1.StorageClass, node *corev1.Node) *volume {
	host := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[corev1.LabelHostname]}}
	v := &volume{
		ObjectMeta: metav1.ObjectMeta{Name: volumeName(c), Annotations: map[string]string{
			volumehelpers.AnnDynamicallyProvisioned: localvolume.Provisioner, volumehelpers.AnnSelectedNode: node.Name,
		}},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: localvolume.Path(volumeName(c))}},
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: *c.Spec.Resources.Requests.Storage()},
			AccessModes:            c.Spec.AccessModes,
			ClaimRef:               new(events.About(client.PersistentVolumeClaims.Resource, c)),
			StorageClassName:       class.Name,
			MountOptions:           class.MountOptions,
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{host}}},
			}},
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
		},
	}
	if v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
		v.Finalizers = []string{finalizer}
	}
	return v
}
