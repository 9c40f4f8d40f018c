package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/component-base/tracing"
	tracingv1 "k8s.io/component-base/tracing/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

// flushTimeout bounds how long a stopping server waits for the collector.
const flushTimeout = 2 * time.Second

// Tracer exports a span for each sampled request by OTLP.
type Tracer struct{ provider tracing.TracerProvider }

// NewTracer reads Kubernetes' TracingConfiguration from a file.
func NewTracer(ctx context.Context, path string) (*Tracer, error) {
	config, err := readTracingConfig(path)
	if err != nil {
		return nil, fmt.Errorf("--tracing-config-file %s: %w", path, err)
	}
	return NewTracerFor(ctx, config, attribute.String("service.name", "apiserver"))
}

// NewTracerFor returns the tracer of the component that the attributes describe.
func NewTracerFor(ctx context.Context, config *tracingv1.TracingConfiguration, component ...attribute.KeyValue) (*Tracer, error) {
	provider, err := tracing.NewProvider(ctx, config, nil, []resource.Option{resource.WithAttributes(component...)})
	return &Tracer{provider}, err
}

// Provider is for a component that makes its own spans.
func (t *Tracer) Provider() trace.TracerProvider { return t.provider }

func readTracingConfig(path string) (*tracingv1.TracingConfiguration, error) {
	var file struct {
		metav1.TypeMeta                `json:",inline"`
		tracingv1.TracingConfiguration `json:",inline"`
	}
	data, err := manifest.ReadSettings(path)
	if err != nil {
		return nil, err
	}
	if err := yaml.UnmarshalStrict(data, &file); err != nil {
		return nil, err
	}
	if file.Kind != "TracingConfiguration" || file.GroupVersionKind().Group != "apiserver.config.k8s.io" {
		return nil, errors.New("it must have apiVersion apiserver.config.k8s.io/v1beta1 and kind TracingConfiguration")
	}
	return &file.TracingConfiguration, tracingv1.ValidateTracingConfiguration(&file.TracingConfiguration, nil, nil).ToAggregate()
}

// Close sends the remaining spans, if the collector takes them in time.
func (t *Tracer) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	_ = t.provider.Shutdown(ctx) // traces are best effort
	return nil
}

// Filter traces authenticated requests. Only privileged users may continue a trace of theirs, and so force sampling.
func (t *Tracer) Filter(next http.Handler) http.Handler {
	tracer, propagator := t.provider.Tracer("k8s.io/apiserver"), propagation.TraceContext{}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		caller, _ := request.UserFrom(ctx)
		if groups := caller.GetGroups(); slices.Contains(groups, user.SystemPrivilegedGroup) || slices.Contains(groups, user.MonitoringGroup) {
			ctx = propagator.Extract(ctx, propagation.HeaderCarrier(r.Header))
		}
		ctx, span := tracer.Start(ctx, spanName(r), trace.WithSpanKind(trace.SpanKindServer))
		defer span.End()
		propagator.Inject(ctx, propagation.HeaderCarrier(r.Header)) // for proxied servers
		response := respond.Observe(w)
		next.ServeHTTP(response, r.WithContext(ctx))
		span.SetAttributes(
			attribute.String("http.method", r.Method), attribute.String("http.target", r.URL.Path), attribute.Int("http.status_code", response.Code),
			attribute.String("user_agent.original", r.UserAgent()), attribute.String("audit-id", w.Header().Get("Audit-Id")),
		)
		if response.Code >= http.StatusInternalServerError {
			span.SetStatus(codes.Error, http.StatusText(response.Code))
		}
	})
}

func spanName(r *http.Request) string {
	info, _ := request.RequestInfoFrom(r.Context())
	if !info.IsResourceRequest {
		return r.Method
	}
	parts := []string{"", info.APIPrefix, info.APIGroup, info.APIVersion}
	if info.APIGroup == "" {
		parts = slices.Delete(parts, 2, 3)
	}
	if info.Namespace != "" && info.Resource != "namespaces" {
		parts = append(parts, "namespaces", "{:namespace}")
	}
	parts = append(parts, info.Resource)
	if info.Name != "" {
		parts = append(parts, "{:name}")
	}
	if info.Subresource != "" {
		parts = append(parts, info.Subresource)
	}
	return r.Method + " " + strings.Join(parts, "/")
}
