package workloads

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/scheduler"
)

// BenchmarkBinding binds one Deployment's pods to 200 nodes in three zones, on the disk store. "deployment" runs from
// the Deployment's creation. "backlog" starts the scheduler when all pods exist, and so times it alone.
func BenchmarkBinding(b *testing.B) {
	for _, mode := range []string{"deployment", "backlog"} {
		for _, replicas := range []int{2000, 10000} {
			b.Run(fmt.Sprint(mode, "/", replicas), func(b *testing.B) {
				b.StopTimer()
				for range b.N {
					bindDeployment(b, replicas, mode == "backlog")
				}
				b.ReportMetric(float64(b.N*replicas)/b.Elapsed().Seconds(), "pods/s")
			})
		}
	}
}

func bindDeployment(b *testing.B, replicas int, backlog bool) {
	c := startBare(b, cluster.Config{
		Dir: datadir.Dir(b.TempDir()), Store: cluster.StoreDisk, Controllers: []string{"deployment-controller", "replicaset-controller"},
	})
	defer c.Close()
	for i := range 200 {
		c.addNode(fmt.Sprint("n", i), fmt.Sprint("z", i%3), 32)
	}
	var unbound sync.WaitGroup
	unbound.Add(replicas)
	succeed(b, c.pods.Subscribe(b.Context(), func(old, pod *corev1.Pod) {
		if old != nil && pod != nil && old.Spec.NodeName != pod.Spec.NodeName {
			unbound.Done()
		}
	}))
	labels := map[string]string{"app": "web"}
	if !backlog {
		b.StartTimer()
	}
	_, err := client.Deployments.On(c.Client()).Create(b.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "web"},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: podRequesting("", 100).Spec},
		},
	})
	succeed(b, err)
	if backlog {
		<-c.Idle()
		b.StartTimer()
	}
	log := slog.New(slog.DiscardHandler)
	succeed(b, scheduler.Start(b.Context(), scheduler.Config{
		Client: c.Client().As(client.SchedulerIdentity()), Queues: queue.NewGroup(b.Context(), clock.RealClock{}, log),
		Clock: clock.RealClock{}, Log: log, Release: c.Release(),
	}))
	unbound.Wait()
	b.StopTimer()
}
