package main

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/reference"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd/etcdtest"
)

// serversOn returns a function that starts one more server of a cluster on etcd.
func serversOn(b *testing.B, urls []string, flags ...string) func() subject {
	program := os.Getenv("PINNACE_TEST_PROGRAM")
	if program == "" {
		b.Skip("PINNACE_TEST_PROGRAM is not set")
	}
	secret := filepath.Join(b.TempDir(), "secret")
	check(b, os.WriteFile(secret, []byte(rand.Text()+rand.Text()), 0o600))
	start := pinnaceStarter(program, append(flags, "--store=etcd", "--etcd-servers="+strings.Join(urls, ","), "--cluster-secret-file="+secret)...)
	return func() subject {
		s, err := start(b.Context(), b.TempDir())
		b.Cleanup(s.stop)
		check(b, err)
		return s
	}
}

func coreClient(config *rest.Config) corev1client.CoreV1Interface {
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	return corev1client.NewForConfigOrDie(config)
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// BenchmarkEtcdFailover reports the time from a signal to the leader until another server's controllers have given a
// new namespace its service account.
func BenchmarkEtcdFailover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "stopped": syscall.SIGTERM} {
		b.Run(name, func(b *testing.B) {
			add := serversOn(b, etcdtest.URLs(etcdtest.Start(b, etcdtest.Options{Members: 3, Sync: true})))
			servers := []subject{add(), add()} // the oldest leads
			var seconds []float64
			for b.Loop() {
				servers = append(servers, add())
				api := coreClient(servers[2].config)
				time.Sleep(mathrand.N(time.Second)) // meet all phases of the lease
				began := time.Now()
				check(b, syscall.Kill(servers[0].pids[0], signal))
				servers[0].wait()
				namespace, err := api.Namespaces().Create(b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "n"}}, metav1.CreateOptions{})
				check(b, err)
				check(b, wait.PollUntilContextTimeout(b.Context(), 5*time.Millisecond, runLimit, true, func(ctx context.Context) (bool, error) {
					_, err := api.ServiceAccounts(namespace.Name).Get(ctx, "default", metav1.GetOptions{})
					return err == nil, nil
				}))
				seconds, servers = append(seconds, time.Since(began).Seconds()), servers[1:]
			}
			b.ReportMetric(median(seconds), "s/median")
			b.ReportMetric(slices.Max(seconds), "s/worst")
		})
	}
}

// BenchmarkEtcdWrites reports the median rate of creates and updates of ConfigMaps of 1 KiB. With REFERENCE_BIN,
// Kubernetes' API server takes turns with Pinnace on one etcd. Neither has controllers.
func BenchmarkEtcdWrites(b *testing.B) {
	subjects := map[string]*rest.Config{}
	var urls []string
	if bin := os.Getenv("REFERENCE_BIN"); bin != "" {
		programs := &reference.Programs{Bin: bin, Dir: b.TempDir()}
		b.Cleanup(programs.Stop)
		config, err := programs.StartAPI(b.Context())
		check(b, err)
		subjects["kubernetes"], urls = config, []string{programs.EtcdURL}
	} else {
		urls = etcdtest.URLs(etcdtest.Start(b, etcdtest.Options{Sync: true}))
	}
	subjects["pinnace"] = serversOn(b, urls, "--controllers=")().config
	for _, writers := range []int{1, 64} {
		b.Run(fmt.Sprint("writers=", writers), func(b *testing.B) {
			rates := map[string][]float64{}
			for b.Loop() {
				for name, config := range subjects {
					rates[name] = append(rates[name], writeRate(b, coreClient(config).ConfigMaps(metav1.NamespaceDefault), writers))
				}
			}
			for name, samples := range rates {
				b.ReportMetric(median(samples), "writes/s/"+name)
			}
		})
	}
}

func writeRate(b *testing.B, configMaps corev1client.ConfigMapInterface, writers int) float64 {
	var group errgroup.Group
	group.SetLimit(writers)
	objects, began := 100+15*writers, time.Now()
	for range objects {
		group.Go(func() error {
			created, err := configMaps.Create(b.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}, Data: map[string]string{"text": strings.Repeat("a", 1024)},
			}, metav1.CreateOptions{})
			if err == nil {
				created.Data["text"] = strings.Repeat("b", 1024)
				_, err = configMaps.Update(b.Context(), created, metav1.UpdateOptions{})
			}
			return err
		})
	}
	check(b, group.Wait())
	return float64(2*objects) / time.Since(began).Seconds()
}
