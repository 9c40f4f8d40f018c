package workloads

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/client/remote"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

func createFrom(t *testing.T, c *clustertest.Cluster, r client.Resource, spec string) {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{metadata: {name: web}, spec: "+spec+"}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	obj.SetGroupVersionKind(r.GroupVersionKind())
	if _, err := c.Dynamic.Resource(r.GroupVersionResource).Namespace("default").Create(t.Context(), obj, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
}

func TestAutoscalersTickOnlyWhileTheyExist(t *testing.T) {
	t.Parallel()
	clock := testingclock.NewFakeClock(time.Now())
	c := clustertest.Start(t, cluster.Config{Clock: clock, Controllers: []string{"horizontalpodautoscaling", sizing.Controller}})
	expectTimer := func(want bool, when string) {
		t.Helper()
		<-c.Idle()
		clock.Step(2 * time.Hour) // past the events' expiry
		<-c.Idle()
		if got := clock.HasWaiters(); got != want {
			t.Fatalf("%s, a timer is set: %t", when, got)
		}
	}
	expectTimer(false, "at the start")
	for resource, spec := range map[client.Resource]string{
		client.HorizontalPodAutoscalers.Resource: "{scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 2}",
		sizing.Autoscalers.Resource:              "{targetRef: {kind: Deployment, name: web}}",
	} {
		createFrom(t, c, resource, spec)
		expectTimer(true, "with a "+resource.Kind)
		if err := c.Client().Delete(t.Context(), resource, "default", "web", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		expectTimer(false, "after a "+resource.Kind)
	}
}

func TestBothClientsReadAndWriteAScale(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{Controllers: []string{}})
	createFrom(t, c, client.Deployments.Resource, "{selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}")
	overHTTP, err := remote.New(t.Context(), c.RESTConfig())
	if err != nil {
		t.Fatal(err)
	}
	for i, api := range []client.Interface{c.Client(), overHTTP, c.Client()} {
		scale, err := api.GetScale(t.Context(), client.Deployments.Resource, "default", "web")
		if err != nil || int(scale.Spec.Replicas) != i+1 || scale.Status.Selector != "a=b" {
			t.Fatalf("client %d read %+v, %v", i, scale, err)
		}
		scale.Spec.Replicas++
		if _, err := api.Update(t.Context(), client.Deployments.Resource, "scale", scale); err != nil {
			t.Fatal(err)
		}
	}
}
