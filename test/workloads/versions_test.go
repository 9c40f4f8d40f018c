package workloads

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const versionedPods = "/api/v1/namespaces/default/pods/"

// versioned is a cluster of some version with one simulated node, addressed by URL path.
type versioned struct {
	*clustertest.Cluster
	t *testing.T
}

func startVersioned(t *testing.T, version string) versioned {
	v := versioned{clustertest.Start(t, cluster.Config{SimNodes: 1, Release: release.Options{Version: version}}), t}
	v.await("/api/v1/namespaces/default/serviceaccounts/default", `"name":"default"`)
	return v
}

func (v versioned) body(text string) []byte {
	data, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "\t", " ")))
	succeed(v.t, err)
	return data
}

func (v versioned) create(collection, text string) {
	v.t.Helper()
	succeed(v.t, v.Clientset.CoreV1().RESTClient().Post().AbsPath(collection).SetHeader("Content-Type", "application/json").Body(v.body(text)).Do(v.t.Context()).Error())
}

func (v versioned) patch(path, text string) {
	v.t.Helper()
	succeed(v.t, v.Clientset.CoreV1().RESTClient().Patch(types.StrategicMergePatchType).AbsPath(path).Body(v.body(text)).Do(v.t.Context()).Error())
}

func (v versioned) delete(path string) {
	v.t.Helper()
	succeed(v.t, v.Clientset.CoreV1().RESTClient().Delete().AbsPath(path).Do(v.t.Context()).Error())
}

// await waits until the answer to a get holds each text, or lacks it if it begins with "!".
func (v versioned) await(path string, texts ...string) {
	v.t.Helper()
	clustertest.Eventually(v.t, func() error {
		got, _ := v.Clientset.CoreV1().RESTClient().Get().AbsPath(path).DoRaw(v.t.Context()) // a refusal has a body too
		for _, text := range texts {
			if wanted, absent := strings.CutPrefix(text, "!"); strings.Contains(string(got), wanted) == absent {
				return fmt.Errorf("want %s in %s", text, got)
			}
		}
		return nil
	})
}

const notFound = `"reason":"` + string(metav1.StatusReasonNotFound)

func TestEachVersionResizesInItsOwnWay(t *testing.T) {
	t.Parallel()
	for version, way := range map[string]struct{ route, list, refused, done string }{
		"1.31": {"", "containers", `"resize":"Infeasible"`, `"allocatedResources":{"cpu":"300m"}`},
		"1.33": {"/resize", "initContainers", `"reason":"Infeasible","message":"Node didn't have enough capacity: cpu`, `"generation":3`},
		"1.34": {"/resize", "initContainers", `"type":"PodResizePending","observedGeneration":2`, `"status":{"observedGeneration":3`},
	} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			v := startVersioned(t, version)
			v.create(versionedPods, `{metadata: {name: a}, spec: {containers: [{name: containers, image: a, resources: {requests: {cpu: 100m}}}],
				initContainers: [{name: initcontainers, image: a, restartPolicy: Always, resources: {requests: {cpu: 100m}}}]}}`)
			v.await(versionedPods+"a", `"phase":"Running"`)
			resize := func(cpu string) {
				v.patch(versionedPods+"a"+way.route, fmt.Sprintf(`spec: {%s: [{name: %s, resources: {requests: {cpu: %s}}}]}`, way.list, strings.ToLower(way.list), cpu))
			}
			resize("9k")
			v.await(versionedPods+"a", way.refused)
			resize("300m")
			v.await(versionedPods+"a", way.done, `"allocatedResources":{"cpu":"300m"}`, "!Infeasible", `!"resize":`)
		})
	}
}

func TestEachVersionAllocatesDevicesThroughItsOwnAPI(t *testing.T) {
	t.Parallel()
	const alternatives = `firstAvailable: [{name: two, deviceClassName: gpu, count: 2}, {name: one, deviceClassName: gpu}]`
	for version, form := range map[string]struct{ api, writtenAs, device, request, result string }{
		"1.31": {"v1alpha3", "v1alpha3", "basic: {}", "deviceClassName: gpu", "gpu"},
		"1.33": {"v1beta2", "v1beta1", "attributes: {numa: {int: 0}}", "exactly: {deviceClassName: gpu}", "gpu"},
		"1.34": {"v1", "v1", "attributes: {numa: {int: 0}}", alternatives, "gpu/one"},
	} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			v, api := startVersioned(t, version), "/apis/resource.k8s.io/"+form.api
			v.create(api+"/deviceclasses", `{metadata: {name: gpu}}`)
			v.create(api+"/resourceslices", `{metadata: {name: a}, spec: {driver: gpu.example, allNodes: true, pool: {name: a, resourceSliceCount: 1},
				devices: [{name: d0, `+form.device+`}]}}`)
			v.create(api+"/namespaces/default/resourceclaimtemplates", `{metadata: {name: a}, spec: {spec: {devices: {requests: [{name: gpu, `+form.request+`}]}}}}`)
			v.create(versionedPods, `{metadata: {name: a}, spec: {containers: [{name: a, image: a}], resourceClaims: [{name: gpu, resourceClaimTemplateName: a}]}}`)
			claims := api + "/namespaces/default/resourceclaims"
			v.await(claims, `"request":"`+form.result+`","driver":"gpu.example","pool":"a","device":"d0"`, `"f:allocation"`,
				`"manager":"kube-scheduler","operation":"Update","apiVersion":"resource.k8s.io/`+form.writtenAs+`"`)
			v.await(versionedPods+"a", `"nodeName"`)
			v.delete(versionedPods + "a")
			v.await(claims, `"items":[]`)
		})
	}
}

func TestAServiceCIDRStaysWhileItsAddressesAreInUse(t *testing.T) {
	t.Parallel()
	const api, services = "/apis/networking.k8s.io/v1/", "/api/v1/namespaces/default/services/"
	v := startVersioned(t, "1.33")
	v.await(api+"servicecidrs/kubernetes", `"10.96.0.0/16"`, `"type":"Ready","status":"True"`)
	v.await(api+"ipaddresses/10.96.0.1", `"resource":"services","namespace":"default","name":"kubernetes"`)
	v.create(api+"servicecidrs", `{metadata: {name: more}, spec: {cidrs: [10.97.0.0/24]}}`)
	v.create(services, `{metadata: {name: a}, spec: {clusterIP: 10.97.0.7, ports: [{port: 80}]}}`)
	v.await(api+"ipaddresses/10.97.0.7", `"name":"a"`)
	v.await(api+"servicecidrs/more", `"type":"Ready","status":"True"`)
	v.delete(api + "servicecidrs/more")
	v.await(api+"servicecidrs/more", `"reason":"Terminating"`)
	v.delete(services + "a")
	v.await(api+"servicecidrs/more", notFound)
	v.await(api+"ipaddresses/10.97.0.7", notFound)
}

func TestWhatKubernetes134TurnsOn(t *testing.T) {
	t.Parallel()
	const classes, claims = "/apis/storage.k8s.io/v1/volumeattributesclasses/", "/api/v1/namespaces/default/persistentvolumeclaims/"
	v := startVersioned(t, "1.34")
	v.create("/api/v1/namespaces/default/resourcequotas", `{metadata: {name: fast}, spec: {hard: {requests.storage: 1Ti},
		scopeSelector: {matchExpressions: [{scopeName: VolumeAttributesClass, operator: In, values: [fast]}]}}}`)
	v.await("/api/v1/namespaces/default/resourcequotas/fast", `"used":{"requests.storage":"0"}`)
	v.create(classes, `{metadata: {name: fast}, driverName: disk.example, parameters: {iops: "9"}}`)
	for name, class := range map[string]string{"a": "fast", "b": "slow"} {
		v.create(claims, `{metadata: {name: `+name+`}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}, volumeAttributesClassName: `+class+`}}`)
	}
	v.await("/api/v1/namespaces/default/resourcequotas/fast", `"used":{"requests.storage":"3Gi"}`)
	v.delete(classes + "fast")
	<-v.Idle()
	v.await(classes+"fast", "deletionTimestamp")
	v.delete(claims + "a")
	v.await(classes+"fast", notFound)

	v.create(versionedPods, `{metadata: {name: a, labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}`)
	v.create("/api/v1/namespaces/default/services", `{metadata: {name: a}, spec: {selector: {app: a}, ports: [{port: 80}], trafficDistribution: PreferSameNode}}`)
	v.await("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", `"forNodes":[{"name"`)

	const doomed = "/api/v1/namespaces/doomed"
	v.create("/api/v1/namespaces", `{metadata: {name: doomed}}`)
	v.await(doomed+"/serviceaccounts/default", `"uid"`)
	v.create(doomed+"/configmaps", `{metadata: {name: a}}`)
	v.create(doomed+"/pods", `{metadata: {name: a, finalizers: [example.test/hold]}, spec: {containers: [{name: a, image: a}]}}`)
	v.delete(doomed)
	v.await(doomed+"/pods/a", "deletionTimestamp")
	<-v.Idle()
	v.await(doomed+"/configmaps/a", `"uid"`)
	v.patch(doomed+"/pods/a", `{metadata: {finalizers: null}}`)
	v.await(doomed, notFound)
}
