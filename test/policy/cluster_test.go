// Package policy tests admission webhooks, admission policies and quotas through the API.
package policy

import (
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

var eventually = clustertest.Eventually

func start(t *testing.T) *api {
	t.Parallel()
	return connect(t, clustertest.Start(t, cluster.Config{}).RESTConfig())
}
