package operations

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/fairness"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

// gate is a limiter over a cluster's schemas and levels, before a handler that the test lets finish one request at
// a time. The users ann and bob share the level "own", which has one seat.
type gate struct {
	*clustertest.Cluster
	t       *testing.T
	handler http.Handler
	metrics *prometheus.Registry
	entered chan string // the user of each request that gets through
	leave   chan struct{}
	running sync.WaitGroup
}

func newGate(t *testing.T, queuing *flowcontrolv1.QueuingConfiguration) *gate {
	g := &gate{Cluster: clustertest.Start(t, cluster.Config{}), t: t, metrics: prometheus.NewRegistry(), entered: make(chan string, 100), leave: make(chan struct{})}
	api := g.Clientset.FlowcontrolV1()
	must(api.PriorityLevelConfigurations().Create(t.Context(), levelWith("own", queuing), metav1.CreateOptions{}))
	must(api.FlowSchemas().Create(t.Context(), schemaFor("own", "own", "ann", "bob"), metav1.CreateOptions{}))
	const allShares = 246
	limiter := must(fairness.NewLimiter(t.Context(), fairness.Config{
		Client: g.Client(), Seats: allShares, Count: func(schema.GroupVersionResource) int { return 250 },
	}))
	g.metrics.MustRegister(limiter)
	g.handler = limiter.Filter(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, _ := request.RequestInfoFrom(r.Context()); info.Verb == "watch" {
			w.(http.Flusher).Flush()
		}
		caller, _ := request.UserFrom(r.Context())
		g.entered <- caller.GetName()
		<-g.leave
	}))
	t.Cleanup(func() {
		close(g.leave)
		g.running.Wait()
	})
	return g
}

func (g *gate) call(ctx context.Context, name, verb string) *httptest.ResponseRecorder {
	ctx = request.WithUser(ctx, &user.DefaultInfo{Name: name, Groups: []string{user.AllAuthenticated}})
	ctx = request.WithRequestInfo(ctx, &request.RequestInfo{IsResourceRequest: true, Verb: verb, APIVersion: "v1", Resource: "pods"})
	response := httptest.NewRecorder()
	g.handler.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, "/api/v1/pods", nil))
	return response
}

func (g *gate) send(name, verb string) {
	ctx, cancel := context.WithTimeout(context.Background(), 4*clustertest.Patience)
	g.running.Go(func() {
		defer cancel()
		g.call(ctx, name, verb)
	})
}

func (g *gate) next() string {
	g.t.Helper()
	select {
	case name := <-g.entered:
		return name
	case <-time.After(clustertest.Patience):
		g.t.Fatal("no request got through")
		return ""
	}
}

// expect waits for a metric of a level to reach a value.
func (g *gate) expect(metric, level string, want float64) {
	g.t.Helper()
	clustertest.Eventually(g.t, func() error {
		var got float64
		for _, family := range must(g.metrics.Gather()) {
			for _, m := range family.Metric {
				for _, label := range m.Label {
					if family.GetName() == "apiserver_flowcontrol_"+metric && label.GetName() == "priority_level" && label.GetValue() == level {
						got += cmp.Or(m.GetGauge().GetValue(), m.GetCounter().GetValue())
					}
				}
			}
		}
		if got != want {
			return fmt.Errorf("%s of %s is %v, want %v", metric, level, got, want)
		}
		return nil
	})
}

func (g *gate) expectRefusal(ctx context.Context) {
	g.t.Helper()
	if response := g.call(ctx, "ann", "get"); response.Code != http.StatusTooManyRequests || response.Header().Get("Retry-After") != "1" {
		g.t.Fatalf("got %d with %v, want 429 with Retry-After", response.Code, response.Header())
	}
}

func TestAFullQueueShedsOneFlowAndServesAnother(t *testing.T) {
	t.Parallel()
	const backlog = 20
	g := newGate(t, &flowcontrolv1.QueuingConfiguration{Queues: 64, HandSize: 1, QueueLengthLimit: backlog})
	for range backlog + 1 {
		g.send("ann", "get")
	}
	g.next()
	g.expect("current_inqueue_requests", "own", backlog)
	g.expectRefusal(t.Context())
	g.expect("rejected_requests_total", "own", 1)

	g.send("carl", "get") // another level has seats of its own
	if got := g.next(); got != "carl" {
		t.Fatalf("%s got through, though the level was full", got)
	}
	g.send("bob", "get")
	g.expect("current_inqueue_requests", "own", backlog+1)
	g.leave <- struct{}{}
	for range backlog {
		if g.leave <- struct{}{}; g.next() == "bob" {
			return
		}
	}
	t.Error("bob waited behind all of ann's requests")
}

func TestARequestWaitsOnlyPartOfItsTime(t *testing.T) {
	t.Parallel()
	g := newGate(t, &flowcontrolv1.QueuingConfiguration{Queues: 1, HandSize: 1, QueueLengthLimit: 5})
	g.send("ann", "get")
	g.next()
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Millisecond)
	defer cancel()
	g.expectRefusal(ctx)
	g.expect("current_inqueue_requests", "own", 0)
}

func TestALevelRejectsUntilItMayBorrow(t *testing.T) {
	t.Parallel()
	g := newGate(t, nil)
	g.send("ann", "get")
	g.next()
	g.expectRefusal(t.Context())
	patch := []byte(`{"spec":{"limited":{"borrowingLimitPercent":100}}}`)
	must(g.Clientset.FlowcontrolV1().PriorityLevelConfigurations().Patch(t.Context(), "own", types.MergePatchType, patch, metav1.PatchOptions{}))
	g.send("ann", "get")
	g.next()
	g.expectRefusal(t.Context())
	g.expect("current_limit_seats", "own", 2)
	g.leave <- struct{}{}
	g.expect("current_limit_seats", "own", 1)
}

func TestAFloodLeavesSomeBorrowedSeatsToQuietFlows(t *testing.T) {
	t.Parallel()
	g := newGate(t, &flowcontrolv1.QueuingConfiguration{Queues: 1, HandSize: 1, QueueLengthLimit: 50})
	patch := []byte(`{"spec":{"limited":{"borrowingLimitPercent":800}}}`)
	must(g.Clientset.FlowcontrolV1().PriorityLevelConfigurations().Patch(t.Context(), "own", types.MergePatchType, patch, metav1.PatchOptions{}))
	for range 20 {
		g.send("ann", "get")
	}
	g.expect("current_inqueue_requests", "own", 12)
	g.expect("current_executing_seats", "own", 8)
	g.send("bob", "get")
	g.expect("current_executing_seats", "own", 9)
	g.expect("current_limit_seats", "own", 9)
}

func TestSeatsOfWatchesAndLists(t *testing.T) {
	t.Parallel()
	g := newGate(t, &flowcontrolv1.QueuingConfiguration{Queues: 1, HandSize: 1, QueueLengthLimit: 5})
	for _, verb := range []string{"watch", "watch", "get"} {
		g.send("ann", verb)
		g.next()
	}
	g.send("carl", "list")
	g.next()
	g.expect("current_executing_seats", "global-default", 3)
}

func TestFlowControlMetricsAreServed(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{Inflight: cluster.Inflight{MaxRequests: 240, MaxMutatingRequests: 5}})
	page := string(must(c.Clientset.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())))
	if want := `apiserver_flowcontrol_nominal_limit_seats{priority_level="workload-low"} 100` + "\n"; !strings.Contains(page, want) {
		t.Errorf("/metrics lacks %s", want)
	}
}
