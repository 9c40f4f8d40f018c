// Package clustertest starts a cluster for the length of one test.
package clustertest

import (
	"context"
	"log/slog"
	"os"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd/etcdtest"
)

// Patience is how long a test waits for anything. It is long, because only a failing test uses it up.
const Patience = time.Minute

// EtcdVariable, if it is set, puts each cluster that would be in memory on an etcd of its own.
const EtcdVariable = "PINNACE_TEST_ON_ETCD"

// Cluster is a running cluster, with the administrator's clients.
type Cluster struct {
	*cluster.Cluster
	Clientset kubernetes.Interface
	Dynamic   dynamic.Interface
}

// Start starts a cluster that the test's clean-up stops. Unless the config has a logger, warnings go to the test's log.
func Start(t testing.TB, config cluster.Config) *Cluster {
	t.Helper()
	if config.Log == nil {
		config.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	if os.Getenv(EtcdVariable) != "" && config.Store == "" && config.Dir == "" {
		config.Store, config.Dir = cluster.StoreEtcd, datadir.Dir(t.TempDir())
		config.Etcd.Servers = etcdtest.URLs(etcdtest.Start(t, etcdtest.Options{}))
	}
	started, err := cluster.Start(t.Context(), config)
	if err != nil {
		t.Fatalf("starting a cluster: %v", err)
	}
	t.Cleanup(func() {
		if err := started.Close(); err != nil {
			t.Errorf("stopping the cluster: %v", err)
		}
	})
	return &Cluster{Cluster: started, Clientset: kubernetes.NewForConfigOrDie(started.RESTConfig()), Dynamic: dynamic.NewForConfigOrDie(started.RESTConfig())}
}

// Eventually waits until check returns nil. If it never does, the test fails with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	var last error
	err := wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, Patience, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	if err != nil {
		t.Fatalf("not within %s: %v", Patience, last)
	}
}
