package api

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

// The parity test compares each recorded resource's details. This one also sees what is served and should not be.
func TestDiscoveryListsWhatKubernetesServes(t *testing.T) {
	t.Parallel()
	want := recordedResources(t)
	// The recorded cluster had only the beta version on.
	for resource := range want.Clone() {
		want.Insert(strings.Replace(resource, "resource.k8s.io/v1beta1", "resource.k8s.io/v1alpha3", 1))
	}
	for _, builtIn := range []string{"verticalpodautoscalers", "verticalpodautoscalers/status", "verticalpodautoscalercheckpoints"} {
		want.Insert("autoscaling.k8s.io/v1 " + builtIn)
	}
	config := clustertest.Start(t, cluster.Config{}).RESTConfig()
	for form, legacy := range map[string]bool{"aggregated": false, "legacy": true} {
		client := discovery.NewDiscoveryClientForConfigOrDie(config)
		client.UseLegacyDiscovery = legacy
		_, lists, err := client.ServerGroupsAndResources()
		if err != nil {
			t.Fatalf("%s discovery: %v", form, err)
		}
		got := sets.New[string]()
		for _, list := range lists {
			for _, resource := range list.APIResources {
				got.Insert(list.GroupVersion + " " + resource.Name)
			}
		}
		if !got.Equal(want) {
			t.Errorf("%s discovery lacks %q and has besides %q", form, sets.List(want.Difference(got)), sets.List(got.Difference(want)))
		}
	}
}

func recordedResources(t *testing.T) sets.Set[string] {
	file, err := os.Open("../parity/testdata/recorded-1.32.json.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var recording struct {
		Cases []struct {
			Verb string
			Path []any
		}
	}
	unpacked, err := gzip.NewReader(file)
	if err == nil {
		err = json.NewDecoder(unpacked).Decode(&recording)
	}
	if err != nil {
		t.Fatal(err)
	}
	resources := sets.New[string]()
	for _, c := range recording.Cases {
		if c.Verb == "discover" {
			resources.Insert(c.Path[0].(string) + " " + c.Path[1].(string))
		}
	}
	return resources
}
