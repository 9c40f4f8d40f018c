// Package pinnacetest gives a test a Kubernetes cluster of its own.
package pinnacetest

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pinnace-k8s/pinnace"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/faults"
	"github.com/pinnace-k8s/pinnace/internal/why"
)

const reportLimit = 30 * time.Second

// Start starts a cluster that the test's clean-up stops. If the test has failed by then, its log gets the cluster's
// warning events, and each object that is not ready with the reason. Unless the config has a logger, the cluster's own
// warnings go there too.
func Start(t testing.TB, config pinnace.Config) *pinnace.Cluster {
	t.Helper()
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(newLog(t), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	cluster, err := pinnace.Start(t.Context(), config)
	return adopt(t, cluster, err)
}

// Fork is Start for an independent copy of a prepared cluster.
func Fork(t testing.TB, prepared *pinnace.Cluster) *pinnace.Cluster {
	t.Helper()
	cluster, err := prepared.Fork(t.Context())
	return adopt(t, cluster, err)
}

// KubeconfigFile returns the path of a kubeconfig for kubectl, Helm or $KUBECONFIG. The test's clean-up removes it.
func KubeconfigFile(t testing.TB, cluster *pinnace.Cluster) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, cluster.Kubeconfig(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func adopt(t testing.TB, cluster *pinnace.Cluster, err error) *pinnace.Cluster {
	t.Helper()
	if err != nil {
		t.Fatalf("starting a cluster: %v", err)
	}
	t.Cleanup(func() {
		t.Helper()
		if t.Failed() {
			t.Logf("the cluster as the test ended:\n%s", report(cluster))
		}
		if err := cluster.Close(); err != nil {
			t.Errorf("stopping the cluster: %v", err)
		}
	})
	return cluster
}

func report(cluster *pinnace.Cluster) (text string) {
	ctx, cancel := context.WithTimeout(context.Background(), reportLimit)
	defer cancel()
	config, err := cluster.RESTConfigForUser(faults.ExemptUser, user.SystemPrivilegedGroup)
	if err == nil {
		text, err = why.Survey(ctx, config)
	}
	if err != nil {
		text += "It could not be examined: " + err.Error()
	}
	return text
}
