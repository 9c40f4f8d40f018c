// Package pinnacetest gives a test a Kubernetes cluster of its own.
package pinnacetest

import (
	"log/slog"
	"testing"

	"github.com/pinnace-k8s/pinnace"
)

// Start starts a cluster that the test's clean-up stops. Unless the config has a logger, warnings go to the test's log.
func Start(t testing.TB, config pinnace.Config) *pinnace.Cluster {
	t.Helper()
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	cluster, err := pinnace.Start(t.Context(), config)
	if err != nil {
		t.Fatalf("starting a cluster: %v", err)
	}
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Errorf("stopping the cluster: %v", err)
		}
	})
	return cluster
}
