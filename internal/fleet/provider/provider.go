// Package provider is the side of Cluster API's contract that the built-in infrastructure providers share. Like a
// provider from outside, it sees only API objects.
package provider

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
	"github.com/pinnace-k8s/pinnace/internal/fleet/boot"
)

const finalizer = "infrastructure.cluster.x-k8s.io/pinnace"

// A Driver makes the infrastructure. Each method may be called again at any time, also by the next process.
type Driver interface {
	// Provide makes what a cluster's machines have in common.
	Provide(ctx context.Context, site Site) (Ground, error)
	// Remove undoes Provide, once there is no machine.
	Remove(ctx context.Context, dir string) error
	// Run returns once the machine runs. The context lasts as long as the provider.
	Run(ctx context.Context, site Site, machine Machine) (Report, error)
	// Destroy undoes Run.
	Destroy(ctx context.Context, dir, machine string) error
}

// Site is where one cluster runs.
type Site struct {
	// Dir is a folder of the cluster's own, which need not exist yet.
	Dir      string
	Endpoint clusterv1.APIEndpoint // empty until the first Ground has been recorded
	Port     int32                 // that the Cluster asks for, or 0
	// Changed asks for another call of Provide.
	Changed func()
}

// Ground is what Provide has made.
type Ground struct {
	Endpoint clusterv1.APIEndpoint
	// Unshared, if set, says why the cluster's objects do not outlive its first server.
	Unshared string
}

// Machine is what to run.
type Machine struct {
	api.InfrastructureSpec
	boot.Data
	Name, Version string
	// Provisioned is true if Run is known to have succeeded before.
	Provisioned bool
	// Changed asks for another call of Run.
	Changed func()
}

// Report describes a machine that runs.
type Report struct {
	Address string
	// Notes say what it cannot honour.
	Notes []string
}

// ErrWaiting says that Run must wait a moment for something that is starting. It changes no condition.
var ErrWaiting = errors.New("waiting for the cluster's API")

type provider struct {
	controller.Env
	Driver
	kinds              api.Provider
	dir                string
	recorder           *events.Recorder
	clusters, machines *controller.Loop[client.Object]
}

// Start subscribes and returns. The provider keeps each cluster in a folder under dir, and works until ctx ends.
func Start(ctx context.Context, env controller.Env, kinds api.Provider, dir string, driver Driver) error {
	p := &provider{Env: env, Driver: driver, kinds: kinds, dir: dir, recorder: env.Recorder("cluster-api")}
	p.clusters = controller.NewLoop(env, client.Kind[client.Object]{Resource: kinds.Clusters()}, p.saving(kinds.Clusters(), p.syncCluster))
	p.machines = controller.NewLoop(env, client.Kind[client.Object]{Resource: kinds.Machines()}, p.saving(kinds.Machines(), p.syncMachine))
	return errors.Join(
		env.Client.Subscribe(ctx, api.Clusters, func(old, current client.Object) { p.clusterChanged(ctx, old, current) }),
		env.Client.Subscribe(ctx, api.Machines, func(old, current client.Object) {
			if specChanged(old, current) {
				wakeInfrastructure(p.machines, current)
			}
		}),
		p.machines.Objects.Subscribe(ctx, func(old, current client.Object) {
			if current == nil {
				p.clusters.AddWhere(ctx, old.GetNamespace(), func(c client.Object) bool { return c.GetDeletionTimestamp() != nil })
			}
		}),
		p.clusters.Start(ctx), p.machines.Start(ctx),
	)
}

func specChanged(old, current client.Object) bool {
	return current != nil && (old == nil || old.GetGeneration() != current.GetGeneration())
}

func wakeInfrastructure(loop *controller.Loop[client.Object], owner client.Object) {
	if content := owner.(*unstructured.Unstructured); api.Text(content, "spec.infrastructureRef.kind") == loop.Kind.Kind {
		loop.Add(controller.Key{Namespace: owner.GetNamespace(), Name: api.Text(content, "spec.infrastructureRef.name")})
	}
}

func (p *provider) clusterChanged(ctx context.Context, old, current client.Object) {
	if specChanged(old, current) {
		wakeInfrastructure(p.clusters, current)
		p.machines.AddWhere(ctx, current.GetNamespace(), func(m client.Object) bool { return clusterName(m) == current.GetName() })
	}
}

func clusterName(obj metav1.Object) string { return obj.GetLabels()[clusterv1.ClusterNameLabel] }

// subject is an object that is being synced.
type subject struct {
	*api.Infrastructure
	tracked *api.Tracked
	cluster *clusterv1.Cluster // nil if there is none
}

// saving writes what a sync has changed, also if it has failed.
func (p *provider) saving(r client.Resource, sync func(context.Context, subject) error) controller.Sync[client.Object] {
	const waitAgain = 200 * time.Millisecond
	return func(ctx context.Context, obj client.Object) (wakeAt time.Time, err error) {
		var s subject
		if s.Infrastructure, s.tracked, err = api.Track[api.Infrastructure](r, obj); err != nil {
			return wakeAt, err
		}
		if s.cluster, err = get[clusterv1.Cluster](ctx, p, api.Clusters, obj.GetNamespace(), clusterName(obj)); err != nil {
			return wakeAt, err
		}
		if err = sync(ctx, s); errors.Is(err, ErrWaiting) {
			wakeAt, err = p.Clock.Now().Add(waitAgain), nil
		} else if err != nil && ctx.Err() == nil {
			p.setReady(s, false, err.Error())
		}
		return wakeAt, errors.Join(err, s.tracked.Save(ctx, p.Client))
	}
}

// get returns nil if there is no such object.
func get[T any](ctx context.Context, p *provider, r client.Resource, namespace, name string) (*T, error) {
	obj, err := p.Client.Get(ctx, r, namespace, name)
	if err != nil {
		return nil, controller.IgnoreNotFound(err)
	}
	return api.Decode[T](obj)
}

func (p *provider) setReady(s subject, ready bool, message string) {
	reason := clusterv1.NotReadyReason
	if ready {
		reason, s.Status.Ready, s.Status.Initialization.Provisioned = clusterv1.ReadyReason, true, true
	}
	if message != "" && message != api.Condition(s, clusterv1.ReadyCondition).Message {
		p.recorder.Warning(events.About(s.tracked.Resource, s), reason, "%s", message)
	}
	api.SetCondition(s, p.Now(), clusterv1.ReadyCondition, ready, reason, message)
}

// paused objects are kept as they are, which includes running again after a restart.
func (s subject) paused() bool {
	_, annotated := s.Annotations[clusterv1.PausedAnnotation]
	return annotated || s.cluster != nil && s.cluster.Spec.Paused != nil && *s.cluster.Spec.Paused
}

func (s subject) held() bool { return slices.Contains(s.Finalizers, finalizer) }

// folder is named for the Cluster's UID, briefly, since the paths of sockets in it must be short.
func (p *provider) folder(cluster types.UID) string {
	const length = 13
	return filepath.Join(p.dir, string(cluster[:min(length, len(cluster))]))
}
