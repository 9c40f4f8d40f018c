// Package controllers reconciles Cluster API's kinds. It knows infrastructure, bootstrap and control plane providers
// only through Cluster API's contract.
//
// The unit of work is a whole cluster. One pass reads all of its objects, takes each controller's step in turn, and
// writes what has changed, so that no two controllers race over a Machine. A pass may be cut off anywhere: the next
// one needs only the objects.
package controllers

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const workers = 16

// Config is what the controllers need. Every field is required.
type Config struct {
	controller.Env
	// Served learns what the management cluster serves.
	Served *Served
	// HasFlag reports whether a command of the program, such as "up", has a flag.
	HasFlag func(command, flag string) bool
	// CheckUpgrade returns what blocks a cluster from moving to a version such as "1.33".
	CheckUpgrade func(ctx context.Context, cluster *rest.Config, version string) (blockers []string, err error)
}

type manager struct {
	Config
	clusters  *queue.Queue[controller.Key]
	interests *interests
	workloads *workloads
	withheld  sync.Map // by cluster, since when statuses have waited to be written
	recorder  *events.Recorder
}

// byCluster finds objects by the key of their Cluster.
var byCluster = &client.Index{Keys: func(obj client.Object) []string { return []string{clusterOf(obj).String()} }}

func clusterOf(obj client.Object) controller.Key {
	content := obj.(*unstructured.Unstructured)
	name := api.Text(content, "spec.clusterName")
	if content.GetKind() == api.Clusters.Kind {
		name = obj.GetName()
	} else if name == "" {
		name = obj.GetLabels()[clusterv1.ClusterNameLabel]
	}
	return controller.Key{Namespace: obj.GetNamespace(), Name: name}
}

// Start subscribes and returns. The controllers work until ctx ends.
func Start(ctx context.Context, config Config) error {
	m := &manager{Config: config, recorder: config.Recorder("cluster-api")}
	m.clusters = queue.New(m.Queues, "Cluster", workers, m.sync)
	m.interests = newInterests(ctx, m.Client, m.clusters.Add)
	m.workloads = newWorkloads(ctx, m.Queues, m.clusters.Add)
	err := m.Client.SubscribeResources(ctx, func(resources []client.Resource) {
		m.Served.set(resources)
		m.interests.wakeAll()
	})
	if err != nil {
		return err
	}
	for _, r := range []client.Resource{api.Clusters, api.KubeadmControlPlanes, api.MachineDeployments, api.MachineSets, api.Machines, api.MachineHealthChecks} {
		err := m.Client.Subscribe(ctx, r, func(old, current client.Object) {
			for _, obj := range controller.Versions(old, current) {
				if key := clusterOf(obj); key.Name != "" {
					m.clusters.Add(key)
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
