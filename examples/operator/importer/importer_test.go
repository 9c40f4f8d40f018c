// Package importer checks that Pinnace is a good guest in another module's process.
package importer

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pinnace-k8s/pinnace"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	_ "sigs.k8s.io/controller-runtime/pkg/controller" // it provides the work queue metrics
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// useCluster runs a Deployment in a new cluster and in a fork, and calls hold while both are up.
func useCluster(ctx context.Context, hold func()) error {
	defer hold()
	cluster, err := pinnace.Start(ctx, pinnace.Config{
		SimNodes: 2, CRDs: []string{"../config/crd"}, Manifests: []string{"../../demo/web.yaml"},
	})
	if err != nil {
		return err
	}
	defer cluster.Close()
	fork, err := cluster.Fork(ctx)
	if err != nil {
		return err
	}
	defer fork.Close()
	defer hold()
	return errors.Join(cluster.ServeWebhooks(ctx, http.NotFoundHandler(), "../config/webhook"), checkReady(ctx, cluster), checkReady(ctx, fork))
}

func checkReady(ctx context.Context, cluster *pinnace.Cluster) error {
	api, err := client.New(cluster.RESTConfig(), client.Options{})
	if err != nil {
		return err
	}
	var web appsv1.Deployment
	if err := errors.Join(cluster.Advance(ctx, time.Minute), api.Get(ctx, client.ObjectKey{Namespace: "default", Name: "web"}, &web)); err != nil {
		return err
	}
	if web.Status.ReadyReplicas != *web.Spec.Replicas {
		return fmt.Errorf("not ready: %+v", web.Status)
	}
	return nil
}

// held counts what a leak would add to. Ports are among the open files, which only Linux shows in this way.
func held() (goroutines, files int) {
	open, _ := os.ReadDir("/proc/self/fd")
	return runtime.NumGoroutine(), len(open)
}

func TestFiftyClustersAtOnceLeaveNothingBehind(t *testing.T) {
	const clusters = 50
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	goroutines, files := held()

	var up, done sync.WaitGroup
	up.Add(clusters)
	for range clusters {
		done.Go(func() {
			arrive := sync.OnceFunc(up.Done)
			if err := useCluster(t.Context(), func() { arrive(); up.Wait() }); err != nil {
				t.Error(err)
			}
		})
	}
	done.Wait()

	err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		g, f := held()
		return g <= goroutines && f <= files, nil
	})
	if g, f := held(); err != nil {
		t.Errorf("%d goroutines and %d files more than before", g-goroutines, f-files)
		_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1)
	}
	if written, _ := os.ReadDir(scratch); len(written) > 0 {
		t.Errorf("temporary files are left: %v", written)
	}
}

func TestTheProcessKeepsItsFlagsLoggersAndMetrics(t *testing.T) {
	logger, library := slog.Default(), fmt.Sprintf("%T", klog.Background().GetSink())
	if err := useCluster(t.Context(), func() {}); err != nil {
		t.Fatal(err)
	}
	if now := fmt.Sprintf("%T", klog.Background().GetSink()); slog.Default() != logger || now != library || !strings.HasPrefix(now, "*klog.") {
		t.Errorf("a logger was set: klog's is a %s", now)
	}
	flag.VisitAll(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") && f.Name != "kubeconfig" { // that one is controller-runtime's
			t.Errorf("the flag -%s was added", f.Name)
		}
	})

	queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[string]{Name: "own"})
	defer queue.ShutDown()
	queue.Add("one")
	families, err := metrics.Registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	missing := map[string]bool{"rest_client_requests_total": true, "workqueue_adds_total": true}
	for _, family := range families {
		delete(missing, family.GetName())
	}
	if len(missing) > 0 {
		t.Errorf("controller-runtime lacks the metrics %v", missing)
	}
}
