package protocol

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

func TestMetricsAndPages(t *testing.T) {
	a := start(t, cluster.Config{Flags: map[string]string{"store": "memory"}})
	a.call(201, "POST "+pods, pod("p", ""))
	statuses := a.call(200, "GET /api/v1/componentstatuses", "").has("items.#", "3", "items.2.metadata.name", "etcd-0", "items.2.conditions.0.status", "True")
	if got := statuses.header.Get("Warning"); got != `299 - "v1 ComponentStatus is deprecated in v1.19+"` {
		t.Errorf("the warning is %q", got)
	}
	// A request is counted just after it is answered.
	clustertest.Eventually(t, func() error {
		const count = `apiserver_request_total{code="201",component="apiserver",dry_run="",group="",resource="pods",scope="resource",subresource="",verb="POST",version="v1"} 1`
		if !bytes.Contains(a.call(200, "GET /metrics", "").body, []byte(count)) {
			return fmt.Errorf("no %s", count)
		}
		return nil
	})
	a.call(200, "GET /metrics", "").
		says(`apiserver_requested_deprecated_apis{group="",removed_release="",resource="componentstatuses",subresource="",version="v1"} 1`).
		says(`apiserver_storage_objects{resource="pods"} 1`).
		says(`kubernetes_feature_enabled{name="InPlacePodVerticalScaling",stage="ALPHA"} 1`).
		says("go_goroutines")
	a.call(200, "GET /statusz", "").says("Binary version: 1.32.")
	a.call(200, "GET /flagz", "").says("\nstore=memory\n")
	a.call(200, "GET /readyz?verbose&exclude=ping", "").says("[+]ping excluded: ok\n[+]etcd ok\n")
}

func TestUpstreamDefaultsTurnPinnacesGatesOff(t *testing.T) {
	a := start(t, cluster.Config{Release: release.Options{UpstreamDefaults: true}})
	a.call(201, "POST "+pods, pod("p", `,"resources":{"limits":{"cpu":"1"}}`)).has("spec.resources", "")
	for _, path := range []string{"/statusz", "/flagz", "/apis/resource.k8s.io", pods + "/p/resize"} {
		a.call(404, "GET "+path, "")
	}
	a.call(422, "GET "+pods+"/p/log?stream=Stdout", "").says("stream: Forbidden: may not be specified")
}

type spanCollector struct {
	collector.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []string
}

func (c *spanCollector) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				c.spans = append(c.spans, fmt.Sprintf("%x %s", span.TraceId, span.Name))
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestSampledRequestsAreTraced(t *testing.T) {
	spans, server, listener := &spanCollector{}, grpc.NewServer(), must(net.Listen("tcp", "127.0.0.1:0"))(t)
	collector.RegisterTraceServiceServer(server, spans)
	go server.Serve(listener) //nolint:errcheck // it ends with the test
	t.Cleanup(server.Stop)
	file := filepath.Join(t.TempDir(), "tracing.yaml")
	if err := os.WriteFile(file, fmt.Appendf(nil, "{apiVersion: apiserver.config.k8s.io/v1beta1, kind: TracingConfiguration, endpoint: %q}", listener.Addr()), 0o600); err != nil {
		t.Fatal(err)
	}
	a := start(t, cluster.Config{TracingConfigFile: file})
	const trace = "0af7651916cd43dd8448eb211c80319c"
	a.call(200, "GET "+pods, "")
	a.call(404, "GET "+pods+"/p", "", "Traceparent: 00-"+trace+"-b7ad6b7169203331-01")
	clustertest.Eventually(t, func() error {
		spans.mu.Lock()
		defer spans.mu.Unlock()
		if !slices.Equal(spans.spans, []string{trace + " GET /api/v1/namespaces/{:namespace}/pods/{:name}"}) {
			return fmt.Errorf("exported %q", spans.spans)
		}
		return nil
	})
}
