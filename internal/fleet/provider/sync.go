package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
	"github.com/pinnace-k8s/pinnace/internal/fleet/boot"
)

// hold gives an object its finalizer before anything is made. It returns false if nothing may be made yet.
func (p *provider) hold(ctx context.Context, s subject) bool {
	if s.held() {
		return s.Status.Ready || !s.paused()
	}
	if s.DeletionTimestamp != nil || s.paused() {
		return false
	}
	s.Finalizers = append(s.Finalizers, finalizer)
	return s.tracked.Save(ctx, p.Client) == nil // the save after the sync fails again, and brings a retry
}

func (p *provider) site(cluster *clusterv1.Cluster, endpoint clusterv1.APIEndpoint) Site {
	return Site{Dir: p.folder(cluster.UID), Endpoint: endpoint, Port: cluster.Spec.ClusterNetwork.APIServerPort, Changed: func() {
		p.clusters.Add(controller.Key{Namespace: cluster.Namespace, Name: cluster.Spec.InfrastructureRef.Name})
	}}
}

func (p *provider) syncCluster(ctx context.Context, s subject) error {
	owner := metav1.GetControllerOf(s)
	if owner == nil || owner.Kind != api.Clusters.Kind {
		s.Finalizers = controller.Without(s.Finalizers, finalizer)
		return nil
	}
	if s.DeletionTimestamp != nil && s.held() && !s.paused() {
		machines, err := p.machines.Objects.List(ctx, s.Namespace)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(machines, func(m client.Object) bool { return clusterName(m) == owner.Name }) {
			return p.finish(s, p.Remove(ctx, p.folder(owner.UID)))
		}
	}
	if s.cluster == nil || s.cluster.UID != owner.UID || !p.hold(ctx, s) {
		return nil
	}
	ground, err := p.Provide(ctx, p.site(s.cluster, s.Spec.ControlPlaneEndpoint))
	if err != nil {
		return err
	}
	s.Spec.ControlPlaneEndpoint, s.Status.SharedStore = ground.Endpoint, ground.Unshared == ""
	api.SetCondition(s, p.Now(), api.SharedStoreCondition, s.Status.SharedStore, api.SharedStoreCondition, ground.Unshared)
	p.setReady(s, true, "")
	return nil
}

// finish lets an object go, unless its infrastructure could not be removed.
func (p *provider) finish(s subject, err error) error {
	if err == nil {
		s.Finalizers = controller.Without(s.Finalizers, finalizer)
	}
	return err
}

func (p *provider) syncMachine(ctx context.Context, s subject) error {
	if s.DeletionTimestamp != nil && !s.paused() {
		if !s.held() || s.cluster == nil { // with no Cluster, the machine goes with the folder
			return p.finish(s, nil)
		}
		return p.finish(s, p.Destroy(ctx, p.folder(s.cluster.UID), s.Name))
	}
	owner := metav1.GetControllerOf(s)
	if owner == nil || owner.Kind != api.Machines.Kind || s.cluster == nil || !s.cluster.Spec.ControlPlaneEndpoint.IsValid() {
		return nil
	}
	machine, err := get[clusterv1.Machine](ctx, p, api.Machines, s.Namespace, owner.Name)
	if machine == nil || err != nil || machine.Spec.Bootstrap.DataSecretName == nil {
		return err
	}
	if wanted := p.kinds.Clusters().Kind; s.cluster.Spec.InfrastructureRef.Kind != wanted {
		return fmt.Errorf("a %s needs a Cluster whose infrastructureRef is a %s", s.Kind, wanted)
	}
	if !p.hold(ctx, s) {
		return nil
	}
	return p.run(ctx, s, machine)
}

func (p *provider) run(ctx context.Context, s subject, owner *clusterv1.Machine) error {
	secret, err := client.Secrets.On(p.Client).Get(ctx, s.Namespace, *owner.Spec.Bootstrap.DataSecretName)
	if err != nil {
		return err
	}
	key := controller.KeyOf(s)
	machine := Machine{InfrastructureSpec: s.Spec, Name: s.Name, Version: owner.Spec.Version, Provisioned: s.Status.Ready, Changed: func() { p.machines.Add(key) }}
	machine.ProviderID = strings.ToLower(string(p.kinds)) + "://" + key.String()
	if machine.Data, err = boot.Decode(secret.Data["value"]); err != nil {
		return err
	}
	report, err := p.Run(ctx, p.site(s.cluster, s.cluster.Spec.ControlPlaneEndpoint), machine)
	if err != nil {
		return err
	}
	s.Spec.ProviderID = machine.ProviderID
	s.Status.Addresses = clusterv1.MachineAddresses{{Type: clusterv1.MachineInternalIP, Address: report.Address}, {Type: clusterv1.MachineHostName, Address: s.Name}}
	p.setReady(s, true, strings.Join(report.Notes, "\n"))
	return nil
}
