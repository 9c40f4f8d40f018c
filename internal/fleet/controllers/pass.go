package controllers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

// pass is one round of work on one cluster. Its objects are its own copies, the oldest of each kind first.
type pass struct {
	*manager
	ctx    context.Context
	remote context.Context // for calls to the workload cluster
	key    controller.Key
	now    metav1.Time

	cluster       *clusterv1.Cluster // empty if there is none, and then only deletions go on
	controlPlanes []*controlplanev1.KubeadmControlPlane
	deployments   []*clusterv1.MachineDeployment
	sets          []*clusterv1.MachineSet
	machines      []*clusterv1.Machine
	checks        []*clusterv1.MachineHealthCheck

	infrastructure      external
	controlPlaneVersion string    // the oldest that runs; empty until one does
	workload            *workload // nil while it cannot be reached

	unhealthy map[*clusterv1.Machine]bool
	tracked   map[metav1.Object]*api.Tracked
	wakeAt    time.Time
	errs      []error
}

func (m *manager) sync(ctx context.Context, key controller.Key) error {
	remote, cancel := context.WithTimeout(ctx, workloadPatience)
	defer cancel()
	p := &pass{
		manager: m, ctx: ctx, remote: remote, key: key, now: m.Now(), cluster: &clusterv1.Cluster{},
		tracked: map[metav1.Object]*api.Tracked{}, unhealthy: map[*clusterv1.Machine]bool{},
	}
	if err := p.load(); err != nil {
		return err
	}
	if p.cluster.UID == "" {
		m.workloads.forget(key)
		m.interests.forget(key)
	}
	launching := p.launching()
	p.run()
	p.saveAll(launching)
	if !p.wakeAt.IsZero() {
		m.clusters.AddAt(key, p.wakeAt)
	}
	return errors.Join(p.errs...)
}

func (p *pass) load() error {
	if clusters := loadAll[clusterv1.Cluster](p, api.Clusters); len(clusters) > 0 {
		p.cluster = clusters[0]
	}
	p.controlPlanes = loadAll[controlplanev1.KubeadmControlPlane](p, api.KubeadmControlPlanes)
	p.deployments = loadAll[clusterv1.MachineDeployment](p, api.MachineDeployments)
	p.sets = loadAll[clusterv1.MachineSet](p, api.MachineSets)
	p.machines = loadAll[clusterv1.Machine](p, api.Machines)
	p.checks = loadAll[clusterv1.MachineHealthCheck](p, api.MachineHealthChecks)
	return errors.Join(p.errs...)
}

// run observes from the bottom up, decides from the top down, and then reports.
func (p *pass) run() {
	clusters := []*clusterv1.Cluster{p.cluster}
	each(p, clusters, p.syncCluster)
	each(p, p.machines, p.syncMachine)
	each(p, p.checks, p.checkHealth)
	each(p, p.controlPlanes, p.syncControlPlane)
	each(p, p.deployments, p.syncDeployment)
	each(p, p.sets, p.syncSet)
	each(p, p.controlPlanes, p.describeControlPlane)
	each(p, p.sets, p.describeSet)
	each(p, p.deployments, p.describeDeployment)
	each(p, clusters, p.describeCluster)
}

// each takes a step for the objects that are not paused. One that fails does not hold up the others.
func each[T api.Conditioned](p *pass, objects []T, step func(T) error) {
	for _, obj := range objects {
		if p.tracked[obj] == nil || p.cluster.UID == "" && !deleting(obj) {
			continue
		}
		paused := p.paused(obj)
		if p.flag(obj, clusterv1.PausedCondition, paused, ""); !paused {
			p.errs = append(p.errs, step(obj))
		}
	}
}

func (p *pass) paused(obj metav1.Object) bool {
	return annotated(obj, clusterv1.PausedAnnotation) || valueOf(p.cluster.Spec.Paused)
}

func loadAll[T any](p *pass, r client.Resource) (loaded []*T) {
	objects, err := p.Client.Lookup(p.ctx, r, byCluster, p.key.String())
	p.errs = append(p.errs, err)
	objects = slices.SortedFunc(slices.Values(objects), func(a, b client.Object) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	})
	for _, obj := range objects {
		typed, err := track[T](p, r, obj)
		loaded, p.errs = append(loaded, typed), append(p.errs, err)
	}
	return loaded
}

func track[T any](p *pass, r client.Resource, obj client.Object) (*T, error) {
	typed, tracked, err := api.Track[T](r, obj)
	if err == nil {
		p.tracked[tracked.Object] = tracked
	}
	return typed, err
}

func create[T any](p *pass, r client.Resource, obj metav1.Object) (*T, error) {
	encoded, err := api.Encode(r, obj)
	if err != nil {
		return nil, err
	}
	created, err := p.Client.Create(p.ctx, r, encoded)
	if err != nil {
		return nil, err
	}
	return track[T](p, r, created)
}

// remove starts an object's deletion, and leaves the rest of it to the next pass.
func (p *pass) remove(obj metav1.Object) error {
	if deleting(obj) || p.tracked[obj] == nil {
		return nil
	}
	if err := controller.Delete(p.ctx, p.Client, p.tracked[obj].Resource, obj); err != nil {
		return err
	}
	obj.SetDeletionTimestamp(&p.now)
	delete(p.tracked, obj)
	return nil
}

// hold gives an object its finalizer, before anything is made on its behalf.
func (p *pass) hold(obj metav1.Object, finalizer string) error {
	if slices.Contains(obj.GetFinalizers(), finalizer) {
		return nil
	}
	obj.SetFinalizers(append(obj.GetFinalizers(), finalizer))
	return p.saveSpec(obj)
}

func release(obj metav1.Object, finalizer string) {
	obj.SetFinalizers(controller.Without(obj.GetFinalizers(), finalizer))
}

// due reports whether some seconds have passed since a time, and otherwise asks for a pass when they have.
func (p *pass) due(since metav1.Time, seconds int32) bool {
	at := since.Add(time.Duration(seconds) * time.Second)
	if !at.After(p.Clock.Now()) {
		return true
	}
	p.wakeAt = controller.Earliest(p.wakeAt, at)
	return false
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func deleting(obj metav1.Object) bool { return obj.GetDeletionTimestamp() != nil }

func annotated(obj metav1.Object, key string) bool {
	_, found := obj.GetAnnotations()[key]
	return found
}

func where[T any](list []T, selected func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !selected(item) })
}

func living[T metav1.Object](objects []T) []T {
	return where(objects, func(obj T) bool { return !deleting(obj) })
}
