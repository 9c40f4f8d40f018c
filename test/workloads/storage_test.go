package workloads

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/controller/manager"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

func TestTheBuiltInClassNeedsNodesAndItsProvisioner(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		config  cluster.Config
		classes int
	}{
		{cluster.Config{SimNodes: 1}, 1},
		{cluster.Config{}, 0},
		{cluster.Config{SimNodes: 1, Controllers: []string{"*", "-local-volume-provisioner"}}, 0},
	} {
		classes, err := client.StorageClasses.On(clustertest.Start(t, c.config).Client()).List(t.Context(), "")
		if succeed(t, err); len(classes) != c.classes {
			t.Errorf("%d nodes, controllers %v: got %d classes, want %d", c.config.SimNodes, c.config.Controllers, len(classes), c.classes)
		}
	}
}

func TestNodesAreScoredByStorageCapacity(t *testing.T) {
	t.Parallel()
	for _, gate := range []string{"StorageCapacityScoring", "VolumeCapacityPriority"} {
		c := clustertest.Start(t, cluster.Config{Controllers: []string{manager.Scheduler}, Release: release.Options{FeatureGates: map[string]bool{gate: true}}})
		playTranscript(t, "testdata/capacity/"+gate+".txt", c.RESTConfig(), true, func() { <-c.Idle() })
	}
}

func TestASetThatIsDeletedAsItsClaimsAppearLeavesNone(t *testing.T) {
	t.Parallel()
	c, ctx := clustertest.Start(t, cluster.Config{SimNodes: 2}), t.Context()
	sets, claims := client.StatefulSets.On(c.Client()), client.PersistentVolumeClaims.On(c.Client())
	created := make(chan string, 1000)
	succeed(t, claims.Subscribe(ctx, func(old, current *corev1.PersistentVolumeClaim) {
		if old == nil {
			created <- current.Name
		}
	}))
	var set appsv1.StatefulSet
	succeed(t, yaml.UnmarshalStrict([]byte(`spec:
  replicas: 3
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: app, image: app}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`), &set))
	for i := range 30 {
		set.Namespace, set.Name = metav1.NamespaceDefault, fmt.Sprint("db", i)
		_, err := sets.Create(ctx, &set)
		succeed(t, err)
		for awaited := fmt.Sprintf("data-%s-%d", set.Name, i%3); <-created != awaited; {
		}
		policy := []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground}[i%2]
		succeed(t, sets.Delete(ctx, set.Namespace, set.Name, metav1.DeleteOptions{PropagationPolicy: &policy}))
	}
	clustertest.Eventually(t, func() error {
		<-c.Idle()
		for _, resource := range []client.Resource{client.PersistentVolumeClaims.Resource, client.PersistentVolumes.Resource} {
			left, err := c.Client().List(ctx, resource, "")
			if succeed(t, err); len(left) > 0 {
				return fmt.Errorf("%d are left, such as %v", len(left), left[0])
			}
		}
		return nil
	})
}

// BenchmarkStartWithStorage shows what the storage controllers and the built-in class add to the start of a cluster.
func BenchmarkStartWithStorage(b *testing.B) {
	for name, controllers := range map[string][]string{"with": nil, "without": {"*", "-local-volume-provisioner", "-attachdetach", "-persistentvolume-expander"}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c, err := cluster.Start(b.Context(), cluster.Config{SimNodes: 1, Controllers: controllers})
				succeed(b, err)
				<-c.Idle()
				succeed(b, c.Close())
			}
		})
	}
}
