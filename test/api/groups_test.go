package api

import (
	"flag"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var (
	recordGroups     = flag.String("record-groups", "", "the kubeconfig of a fresh real API server, whose answers replace the recorded ones")
	recordAlphaGates = flag.String("record-alpha-gates", "", "the same, for a server with the gates of TestAlphaGatesAnswerAsKubernetesDoes")
)

// noControllers leaves status alone, as the API server that the answers came from did.
var noControllers = []string{}

func TestSmallGroupsAnswerAsKubernetesDoes(t *testing.T) {
	t.Parallel()
	replaySteps(t, "groups", cluster.Config{Controllers: noControllers}, *recordGroups)
}

func TestAlphaGatesAnswerAsKubernetesDoes(t *testing.T) {
	t.Parallel()
	replaySteps(t, "alphagates", cluster.Config{Controllers: noControllers, Release: release.Options{
		FeatureGates: map[string]bool{
			"ClusterTrustBundle": true, "HPAScaleToZero": true, "DRAAdminAccess": true, "DRAResourceClaimDeviceStatus": true,
		},
		RuntimeConfig: map[string]string{"certificates.k8s.io/v1alpha1": "true"},
	}}, *recordAlphaGates)
}
