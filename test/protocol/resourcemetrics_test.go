package protocol

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/client/metrics"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
)

const podMetrics = "/apis/metrics.k8s.io/v1beta1/namespaces/default/pods"

func serveTLS(t *testing.T, handler http.HandlerFunc) (port int) {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

func TestThereAreNoMetricsWithoutNodes(t *testing.T) {
	a := start(t, cluster.Config{})
	a.call(404, "GET /apis/metrics.k8s.io", "")
	a.call(404, "GET "+podMetrics, "")
}

func TestMetricsComeFromANodeOnAnotherMachine(t *testing.T) {
	a := start(t, cluster.Config{SimNodes: 1})
	a.call(201, "POST "+pods, `{"metadata":{"name":"p"},"spec":{"nodeName":"far","containers":[{"name":"c","image":"i"}]}}`)
	uid := a.call(200, "GET "+pods+"/p", "").at("metadata.uid")
	port := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stats/summary" {
			fmt.Fprintf(w, `{"pods":[{"podRef":{"uid":%q},"containers":[{"name":"c","cpu":{"usageNanoCores":5000000},"memory":{"workingSetBytes":2048}}]}]}`, uid)
		}
	})
	a.call(201, "POST /api/v1/nodes", fmt.Sprintf(`{"metadata":{"name":"far"},"status":{"conditions":[{"type":"Ready","status":"True"}],
		"addresses":[{"type":"InternalIP","address":"127.0.0.1"}],"daemonEndpoints":{"kubeletEndpoint":{"Port":%d}}}}`, port))
	a.call(200, "GET "+podMetrics+"/p", "").has("kind", "PodMetrics", "containers.0.usage.cpu", "5m", "containers.0.usage.memory", "2Ki", "window", "10s")

	found := must(must(metrics.OverHTTP(a.RESTConfig()))(t).Pods(t.Context(), "default", labels.Everything()))(t)
	if len(found) != 1 || found[0].Containers[0].Usage.Cpu().MilliValue() != 5 {
		t.Errorf("a controller reads %v", found)
	}
	a.call(405, "GET "+podMetrics+"?watch=1", "")
	a.call(405, "DELETE "+podMetrics+"/p", "")
	a.call(400, "GET "+podMetrics+"?fieldSelector=window=1", "")
}

func TestAnAPIServiceReplacesTheBuiltInMetrics(t *testing.T) {
	a := start(t, cluster.Config{SimNodes: 1})
	port := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"items":[{"metadata":{"name":"theirs","labels":{"asker":%q}}}]}`, r.Header.Get("X-Remote-User"))
	})
	const service = apiServices + "/v1beta1.metrics.k8s.io"
	a.call(201, "POST /api/v1/namespaces/default/services", `{"metadata":{"name":"metrics"},"spec":{"type":"ExternalName","externalName":"localhost"}}`)
	a.call(201, "POST "+apiServices, fmt.Sprintf(`{"metadata":{"name":"v1beta1.metrics.k8s.io"},"spec":{"group":"metrics.k8s.io","version":"v1beta1",
		"groupPriorityMinimum":100,"versionPriority":100,"insecureSkipTLSVerify":true,"service":{"namespace":"default","name":"metrics","port":%d}}}`, port))
	a.await(service, "status.conditions.0.reason", "Passed")
	a.call(200, "GET "+podMetrics, "").has("items.0.metadata.name", "theirs")
	found := must(a.Metrics().Pods(t.Context(), "default", labels.Everything()))(t)
	if len(found) != 1 || found[0].Labels["asker"] != "system:serviceaccount:kube-system:horizontal-pod-autoscaler" {
		t.Errorf("a controller in the process reads %v", found)
	}

	a.call(200, "DELETE "+service, "")
	a.await(podMetrics, "kind", "PodMetricsList")
}
