package workloads

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

type fields = map[string]any

// serveMetrics registers a server of the three metrics APIs, which answers for each case in the namespace of its name.
func serveMetrics(t *testing.T, clientset kubernetes.Interface, cases map[string]scalingCase, now time.Time) {
	mux := http.NewServeMux()
	answer := func(pattern, kind string, items func(c scalingCase, r *http.Request) []fields) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			route := strings.Split(r.URL.Path, "/")
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(fields{"apiVersion": route[2] + "/" + route[3], "kind": kind, "items": items(cases[r.PathValue("namespace")], r)})
		})
	}
	answer("/apis/{group}/{version}", "APIResourceList", func(scalingCase, *http.Request) []fields { return nil })
	answer("/apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods", "PodMetricsList", func(c scalingCase, r *http.Request) (items []fields) {
		for i, pod := range c.Pods {
			var containers []fields
			for j, used := range pod.usage() {
				containers = append(containers, fields{"name": []string{"app", "proxy"}[j], "usage": fields{"cpu": used, "memory": "64Mi"}})
			}
			if containers != nil && r.FormValue("labelSelector") == "app=web" {
				items = append(items, fields{
					"metadata": fields{"name": podName(i), "namespace": r.PathValue("namespace")}, "timestamp": metav1.NewTime(now), "window": "30s", "containers": containers,
				})
			}
		}
		return items
	})
	// Other metrics are found by all that was asked, so a wrong route or selector finds nothing.
	values := func(c scalingCase, r *http.Request) (items []fields) {
		question := strings.Join(strings.Fields(r.PathValue("rest")+" "+r.FormValue("labelSelector")+" "+r.FormValue("metricLabelSelector")), " ")
		for i, value := range c.Values[question] {
			items = append(items, fields{"describedObject": fields{"name": podName(i)}, "value": value})
		}
		return items
	}
	answer("/apis/custom.metrics.k8s.io/v1beta2/namespaces/{namespace}/{rest...}", "MetricValueList", values)
	answer("/apis/external.metrics.k8s.io/v1beta1/namespaces/{namespace}/{rest...}", "ExternalMetricValueList", values)
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)

	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "metrics"}, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"}}
	if _, err := clientset.CoreV1().Services("default").Create(t.Context(), service, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	api := clientset.Discovery().RESTClient()
	for group, version := range map[string]string{"metrics.k8s.io": "v1beta1", "custom.metrics.k8s.io": "v1beta2", "external.metrics.k8s.io": "v1beta1"} {
		body := fmt.Appendf(nil, `{"apiVersion":"apiregistration.k8s.io/v1","kind":"APIService","metadata":{"name":"%s.%s"},"spec":{"version":%[1]q,"group":%[2]q,
			"groupPriorityMinimum":100,"versionPriority":1,"insecureSkipTLSVerify":true,"service":{"namespace":"default","name":"metrics","port":%[3]d}}}`,
			version, group, server.Listener.Addr().(*net.TCPAddr).Port)
		if err := api.Post().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").SetHeader("Content-Type", "application/json").Body(body).Do(t.Context()).Error(); err != nil {
			t.Fatal(err)
		}
		clustertest.Eventually(t, func() error { return api.Get().AbsPath("/apis", group, version).Do(t.Context()).Error() })
	}
}
