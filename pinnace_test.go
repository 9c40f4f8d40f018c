package pinnace_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinnace-k8s/pinnace"
	"github.com/pinnace-k8s/pinnace/pinnacetest"
)

func ExampleStart() {
	ctx := context.Background()
	cluster, err := pinnace.Start(ctx, pinnace.Config{SimNodes: 3})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	nodes, err := kubernetes.NewForConfigOrDie(cluster.RESTConfig()).CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	fmt.Println(len(nodes.Items), err)
	// Output: 3 <nil>
}

func TestClustersInOneProcessKeepTheirOwnGatesAndObjects(t *testing.T) {
	with := pinnacetest.Start(t, pinnace.Config{Manifests: []string{"examples/demo/web.yaml"}})
	without := pinnacetest.Start(t, pinnace.Config{FeatureGates: map[string]bool{"ComponentStatusz": false}})
	for cluster, want := range map[*pinnace.Cluster]bool{with: true, without: false} {
		config, err := clientcmd.RESTConfigFromKubeConfig(cluster.Kubeconfig())
		if err != nil {
			t.Fatal(err)
		}
		api := kubernetes.NewForConfigOrDie(config).RESTClient()
		for _, path := range []string{"/statusz", "/apis/apps/v1/namespaces/default/deployments/web"} {
			if _, err := api.Get().AbsPath(path).DoRaw(t.Context()); (err == nil) != want {
				t.Errorf("%s: got %v, want it served: %t", path, err, want)
			}
		}
	}
}
