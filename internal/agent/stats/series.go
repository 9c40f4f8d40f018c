package stats

import (
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// typeLabel tells sidecars from init containers and the others, which the kubelet's series cannot.
const typeLabel = "container_type"

func typeOf(role lifecycle.Role) string {
	switch role {
	case lifecycle.Init:
		return "init"
	case lifecycle.Sidecar:
		return "sidecar"
	case lifecycle.Ephemeral:
		return "ephemeral"
	}
	return "regular"
}

// A page is a list of series, as a Prometheus collector.
type page []prometheus.Metric

func (page) Describe(chan<- *prometheus.Desc) {}

func (p page) Collect(out chan<- prometheus.Metric) {
	for _, metric := range p {
		out <- metric
	}
}

func (p page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(p)
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

// about returns a function that adds series with these labels. A name that ends in _total is that of a counter.
func (p *page) about(labels prometheus.Labels, at time.Time) func(name, help string, value float64) {
	return func(name, help string, value float64) {
		kind, description := prometheus.GaugeValue, prometheus.NewDesc(name, help, nil, labels)
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		metric, err := prometheus.NewConstMetric(description, kind, value)
		if err != nil {
			metric = prometheus.NewInvalidMetric(description, err)
		} else if !at.IsZero() {
			metric = prometheus.NewMetricWithTimestamp(at, metric)
		}
		*p = append(*p, metric)
	}
}

// ResourceMetrics is the answer at /metrics/resource, which metrics-server reads.
func (s *Sample) ResourceMetrics() http.Handler {
	var p page
	p.about(nil, time.Time{})("resource_scrape_error", "Always 0, as a failure to measure fails the request.", 0)
	p.addResources("node", nil, s.Node.Usage)
	for _, pod := range s.Pods {
		p.addResources("pod", prometheus.Labels{"namespace": pod.Object.Namespace, "pod": pod.Object.Name}, pod.Usage)
		for _, c := range pod.Containers {
			labels := prometheus.Labels{"namespace": pod.Object.Namespace, "pod": pod.Object.Name, "container": c.State.Name, typeLabel: typeOf(c.Role)}
			p.addResources("container", labels, c.Usage)
			p.addStart(labels, c.State.StartedAt)
		}
	}
	return p
}

func (p *page) addResources(subject string, labels prometheus.Labels, usage runtime.Usage) {
	if measured(usage) {
		add := p.about(labels, usage.At)
		add(subject+"_cpu_usage_seconds_total", "CPU time used, in core-seconds.", usage.CPUTime.Seconds())
		add(subject+"_memory_working_set_bytes", "Memory in use, less cached files that are inactive.", float64(usage.WorkingSetBytes))
	}
}

func (p *page) addStart(labels prometheus.Labels, started time.Time) {
	p.about(labels, time.Time{})("container_start_time_seconds", "When it started, in seconds since 1970.", float64(started.UnixMilli())/1000)
}
