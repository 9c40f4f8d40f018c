package telemetry

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/pinnace-k8s/pinnace/internal/apiserver"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// The buckets are those that dashboards and alerts for Kubernetes name.
var durationBuckets = []float64{0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45, 60}

// Metrics counts one server's requests under Kubernetes' metric names.
type Metrics struct {
	registry    *registry.Registry
	requests    *prometheus.CounterVec
	durations   *prometheus.HistogramVec
	sizes       *prometheus.HistogramVec
	inflight    *prometheus.GaugeVec
	longRunning *prometheus.GaugeVec
	deprecated  *prometheus.GaugeVec
	added       []prometheus.Collector
	page        func() http.Handler
}

// NewMetrics returns metrics that also report the state's figures.
func NewMetrics(state State) *Metrics {
	labels := func(more ...string) []string {
		return append([]string{"component", "group", "version", "resource", "subresource", "scope", "verb"}, more...)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		registry: state.Registry,
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "apiserver_request_total", Help: "Requests that were answered."}, labels("dry_run", "code")),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "apiserver_request_duration_seconds", Help: "Time from a request to the end of its answer.", Buckets: durationBuckets,
		}, labels("dry_run")),
		sizes: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "apiserver_response_sizes", Help: "Bytes in the answers to reads.", Buckets: prometheus.ExponentialBuckets(1000, 10, 7),
		}, labels()),
		inflight:    gauge("apiserver_current_inflight_requests", "Requests in progress, without watches and streams.", "request_kind"),
		longRunning: gauge("apiserver_longrunning_requests", "Watches and streams that are open.", labels()...),
		deprecated: gauge("apiserver_requested_deprecated_apis", "1 for each deprecated API that has been used.",
			"group", "version", "resource", "subresource", "removed_release"),
	}
	m.page = sync.OnceValue(func() http.Handler {
		own := prometheus.NewRegistry()
		own.MustRegister(m.requests, m.durations, m.sizes, m.inflight, m.longRunning, m.deprecated, state)
		own.MustRegister(m.added...)
		// The k8s.io libraries keep the process's figures, and those of webhooks and policies, in a registry of theirs.
		return promhttp.HandlerFor(prometheus.Gatherers{own, legacyregistry.DefaultGatherer}, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	})
	return m
}

// Add puts another part's metrics on the page. It must be called before the first request.
func (m *Metrics) Add(collector prometheus.Collector) { m.added = append(m.added, collector) }

// ServeHTTP serves /metrics.
func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.page().ServeHTTP(w, r) }

// Filter counts requests.
func (m *Metrics) Filter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, response, start := routeOf(r, m.registry.Catalog()), respond.Observe(w), time.Now()
		values := []string{route.component, route.group, route.version, route.resource, route.subresource, route.scope, route.verb}
		reads := r.Method == http.MethodGet
		open := m.inflight.WithLabelValues("mutating")
		if info, _ := request.RequestInfoFrom(r.Context()); apiserver.IsLongRunning(info) {
			open = m.longRunning.WithLabelValues(values...)
		} else if reads {
			open = m.inflight.WithLabelValues("readOnly")
		}
		if route.kind != nil && route.kind.Deprecation != "" {
			m.deprecated.WithLabelValues(route.group, route.version, route.resource, route.subresource, route.kind.RemovedIn).Set(1)
		}
		open.Inc()
		defer open.Dec()
		next.ServeHTTP(response, r)

		dryRun := ""
		if strings.Contains(r.URL.RawQuery, "dryRun=All") {
			dryRun = "All"
		}
		m.requests.WithLabelValues(append(values, dryRun, strconv.Itoa(response.Code))...).Inc()
		m.durations.WithLabelValues(append(values, dryRun)...).Observe(time.Since(start).Seconds())
		if reads {
			m.sizes.WithLabelValues(values...).Observe(float64(response.Bytes))
		}
	})
}
