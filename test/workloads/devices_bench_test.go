package workloads

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/controller/resourceclaim"
)

// BenchmarkStartWithoutClaims shows what the claim controller costs a cluster that has no use for it.
func BenchmarkStartWithoutClaims(b *testing.B) {
	for _, selection := range []string{"-" + resourceclaim.Definition.Name, resourceclaim.Definition.Name} {
		b.Run(selection, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c, err := cluster.Start(b.Context(), cluster.Config{Controllers: []string{selection, "*"}})
				succeed(b, err)
				<-c.Idle()
				succeed(b, c.Close())
			}
		})
	}
}

// BenchmarkFillGPUs runs a pod, with a claim from a template, on each GPU of a hundred nodes.
func BenchmarkFillGPUs(b *testing.B) {
	const nodes, gpusPerNode = 100, 8
	for b.Loop() {
		c := clustertest.Start(b, cluster.Config{
			SimNodes: nodes, SimShape: simulated.Shape{GPUs: []simulated.GPUs{{Count: gpusPerNode, Model: "H100", Memory: "80Gi"}}},
		})
		store(b, c.Client(), client.ResourceClaimTemplates, &v1beta1.ResourceClaimTemplate{
			ObjectMeta: inDefault("gpu"), Spec: v1beta1.ResourceClaimTemplateSpec{Spec: gpusClaim(1)},
		})
		for i := range nodes * gpusPerNode {
			store(b, c.Client(), client.Pods, podWithClaims(fmt.Sprint("p", i), corev1.PodResourceClaim{Name: "gpu", ResourceClaimTemplateName: new("gpu")}))
		}
		<-c.Idle()
		clustertest.Eventually(b, func() error { return checkAllocation(b.Context(), c.Client(), nodes, gpusPerNode) })
		succeed(b, c.Close())
	}
	b.ReportMetric(float64(b.N*nodes*gpusPerNode)/b.Elapsed().Seconds(), "pods/s")
}
