package api

import (
	"strings"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

func TestAnAPIThatCannotBeServedIsReported(t *testing.T) {
	t.Parallel()
	const api = "internal.apiserver.k8s.io/v1alpha1"
	var config cluster.Config
	config.Release.RuntimeConfig = map[string]string{api: "true"}
	notes := strings.Join(clustertest.Start(t, config).Notes(), "\n")
	if strings.Count(notes, "does not serve") != 1 || !strings.Contains(notes, api+"/storageversions") {
		t.Errorf("the notes are %q", notes)
	}
}
