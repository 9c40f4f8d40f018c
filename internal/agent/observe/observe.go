// Package observe counts and traces what a node does, under the kubelet's names for metrics and spans.
package observe

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	corev1 "k8s.io/api/core/v1"
)

// An Observer is also the collector of its metrics. A nil one observes nothing, and has none.
type Observer struct {
	tracer                         trace.Tracer
	operations, failures, requests *prometheus.CounterVec
	durations                      *prometheus.HistogramVec
}

// New returns an observer. With a nil provider it only counts.
func New(provider trace.TracerProvider) *Observer {
	if provider == nil {
		provider = noop.NewTracerProvider()
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &Observer{
		tracer:     provider.Tracer("kubelet"),
		operations: counter("kubelet_runtime_operations_total", "Calls to the container runtime.", "operation_type"),
		failures:   counter("kubelet_runtime_operations_errors_total", "Calls to the container runtime that failed.", "operation_type"),
		requests:   counter("kubelet_http_requests_total", "Requests to the node's API.", "method", "path", "server_type", "long_running"),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "kubelet_runtime_operations_duration_seconds", Help: "How long calls to the container runtime took.",
			Buckets: prometheus.ExponentialBuckets(0.005, 2.5, 14),
		}, []string{"operation_type"}),
	}
}

// Describe sends nothing, which makes this an unchecked collector.
func (*Observer) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (o *Observer) Collect(out chan<- prometheus.Metric) {
	if o == nil {
		return
	}
	for _, collector := range []prometheus.Collector{o.operations, o.failures, o.requests, o.durations} {
		collector.Collect(out)
	}
}

// Sync runs one round of work on a pod as a span, which is the parent of its calls to the runtime.
func (o *Observer) Sync(ctx context.Context, pod *corev1.Pod, work func(context.Context) error) error {
	if o == nil {
		return work(ctx)
	}
	return o.trace(ctx, "syncPod", trace.SpanKindInternal, work,
		attribute.String("k8s.pod.uid", string(pod.UID)), attribute.String("k8s.pod.name", pod.Name), attribute.String("k8s.namespace.name", pod.Namespace))
}

// Requests counts and traces the requests that a mux has a route for. Its caller must have checked their rights,
// since a request can ask to be sampled.
func (o *Observer) Requests(mux *http.ServeMux) http.Handler {
	if o == nil {
		return mux
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, route := mux.Handler(r)
		method, path, routed := strings.Cut(route, " /")
		if !routed {
			mux.ServeHTTP(w, r)
			return
		}
		first, _, _ := strings.Cut(path, "/")
		streams := first == "exec" || first == "attach" || first == "portForward"
		o.requests.WithLabelValues(method, first, "readwrite", strconv.FormatBool(streams)).Inc()
		ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
		ctx, span := o.tracer.Start(ctx, strings.TrimSuffix(route, "{$}"), trace.WithSpanKind(trace.SpanKindServer),
			trace.WithAttributes(attribute.String("http.method", r.Method), attribute.String("http.target", r.URL.Path)))
		defer span.End()
		mux.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (o *Observer) trace(ctx context.Context, name string, kind trace.SpanKind, work func(context.Context) error, attributes ...attribute.KeyValue) error {
	ctx, span := o.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
	defer span.End()
	err := work(ctx)
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	return err
}

// call runs a call to the runtime, which has one name in metrics and another in CRI.
func (o *Observer) call(ctx context.Context, operation, method string, work func(context.Context) error) error {
	began := time.Now()
	err := o.trace(ctx, "runtime.v1."+method, trace.SpanKindClient, work)
	o.operations.WithLabelValues(operation).Inc()
	o.durations.WithLabelValues(operation).Observe(time.Since(began).Seconds())
	if err != nil && ctx.Err() == nil {
		o.failures.WithLabelValues(operation).Inc()
	}
	return err
}
