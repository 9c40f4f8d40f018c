package api

import (
	"flag"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
)

var recordWorkloads = flag.String("record-workloads", "",
	"the kubeconfig of a fresh real API server with in-place resize, whose answers replace the recorded ones")

func TestWorkloadsAnswerAsKubernetesDoes(t *testing.T) {
	t.Parallel()
	replaySteps(t, "workloads", cluster.Config{Controllers: noControllers}, *recordWorkloads)
}
