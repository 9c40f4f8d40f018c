package operations

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

const (
	floodedObjects   = 2000
	floodWidth       = 400 // lists at a time
	floodConnections = 40
)

// BenchmarkFlood times one user's write and a controller's lease renewal while another user floods the server with
// lists. The writer shares the flooder's level. A flooder in system:masters is exempt, which shows the server
// without fairness.
func BenchmarkFlood(b *testing.B) {
	b.Run("quiet", func(b *testing.B) { benchmarkFlood(b, cluster.Inflight{}, 0) })
	b.Run("exempt", func(b *testing.B) { benchmarkFlood(b, cluster.Inflight{}, floodWidth, "system:masters") })
	b.Run("600 seats", func(b *testing.B) { benchmarkFlood(b, cluster.Inflight{}, floodWidth) })
	b.Run("12 seats", func(b *testing.B) { benchmarkFlood(b, cluster.Inflight{MaxRequests: 12}, floodWidth) })
}

func benchmarkFlood(b *testing.B, inflight cluster.Inflight, width int, flooderGroups ...string) {
	c, ctx := clustertest.Start(b, cluster.Config{Inflight: inflight, Controllers: []string{}}), b.Context()
	must(c.Clientset.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named("everyone"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:authenticated"}},
	}, metav1.CreateOptions{}))
	for i := range floodedObjects {
		item := &corev1.ConfigMap{ObjectMeta: named(fmt.Sprint("item", i)), Data: map[string]string{"k": strings.Repeat("v", 500)}}
		must(c.Clientset.CoreV1().ConfigMaps("default").Create(ctx, item, metav1.CreateOptions{}))
	}
	secrets := kubernetes.NewForConfigOrDie(must(c.RESTConfigFor("writer"))).CoreV1().Secrets("default")
	leases := kubernetes.NewForConfigOrDie(must(c.RESTConfigFor("system:kube-controller-manager"))).CoordinationV1().Leases("kube-system")
	secret := must(secrets.Create(ctx, &corev1.Secret{ObjectMeta: named("a")}, metav1.CreateOptions{}))
	lease := must(leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: named("a")}, metav1.CreateOptions{}))
	f := startFlood(b, func() *http.Client { return httpClientFor(c, "flooder", flooderGroups...) }, c.URL()+"/api/v1/configmaps", width)

	var writes, renewals []time.Duration
	for b.Loop() {
		start := time.Now()
		secret.StringData = map[string]string{"k": start.String()}
		secret = must(secrets.Update(ctx, secret, metav1.UpdateOptions{}))
		writes, start = append(writes, time.Since(start)), time.Now()
		lease.Spec.RenewTime = new(metav1.NewMicroTime(start))
		lease = must(leases.Update(ctx, lease, metav1.UpdateOptions{}))
		renewals = append(renewals, time.Since(start))
	}
	for name, times := range map[string][]time.Duration{"write": writes, "lease": renewals} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-median-ms")
		b.ReportMetric(times[len(times)-1].Seconds()*1000, name+"-worst-ms")
	}
	b.ReportMetric(float64(f.served.Load()), "lists")
	b.ReportMetric(float64(f.refused.Load()), "lists-refused")
}

type flood struct{ served, refused atomic.Int64 }

// startFlood returns once the flood has had its first answers. Like client-go, it heeds Retry-After.
func startFlood(b *testing.B, connect func() *http.Client, url string, width int) *flood {
	f, ctx := &flood{}, b.Context()
	var flooders sync.WaitGroup
	b.Cleanup(flooders.Wait)
	var clients []*http.Client
	for range min(width, floodConnections) {
		client := connect()
		f.list(ctx, client, url+"?limit=1")
		clients = append(clients, client)
	}
	f.served.Store(0)
	for i := range width {
		flooders.Go(func() {
			for ctx.Err() == nil {
				f.list(ctx, clients[i%len(clients)], url)
			}
		})
	}
	clustertest.Eventually(b, func() error {
		if served := f.served.Load(); served < int64(width/20) {
			return fmt.Errorf("%d lists were served", served)
		}
		return nil
	})
	return f
}

func (f *flood) list(ctx context.Context, client *http.Client, url string) {
	request := must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil))
	request.Header.Set("Accept-Encoding", "gzip") // so that the flooder, which shares the server's process, does not unpack
	response, err := client.Do(request)
	if err != nil {
		return // the benchmark is over
	}
	_, err = io.Copy(io.Discard, response.Body)
	response.Body.Close()
	if err == nil && response.StatusCode == http.StatusOK {
		f.served.Add(1)
	} else if response.StatusCode == http.StatusTooManyRequests {
		f.refused.Add(1)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}
