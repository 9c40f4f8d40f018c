package cluster

import (
	"context"
	"errors"
	"maps"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/apiserver"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/telemetry"
	"github.com/pinnace-k8s/pinnace/internal/controller/manager"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

const apiComponent = "kube-apiserver"

func (c *Cluster) setUpTelemetry(ctx context.Context) error {
	api := &c.api
	api.Checks = append(api.Checks,
		apiserver.Check{Name: "ping", Run: func() error { return nil }},
		// Scripts know the store's check by the name that it has in Kubernetes.
		apiserver.Check{Name: "etcd", ReadyOnly: true, Run: c.store.Health},
		apiserver.Check{Name: "shutdown", ReadyOnly: true, Run: ctx.Err},
	)
	state := telemetry.State{Registry: c.registry, Release: c.release, Checks: api.Checks}
	if c.config.Store == StoreDisk {
		state.DataFile = c.config.Dir.Store()
	}
	c.metrics = telemetry.NewMetrics(state)
	api.Routes["/metrics"], api.Outer = c.metrics, append(api.Outer, c.metrics.Filter)
	api.Routes["/debug/"] = http.HandlerFunc(telemetry.Profiles)
	maps.Copy(api.Routes, c.componentPages(apiComponent))
	c.registry.Provide(corev1.Resource("componentstatuses"), c.componentStatuses)
	if c.config.TracingConfigFile == "" {
		return nil
	}
	if !c.release.Enabled("APIServerTracing") {
		return errors.New("--tracing-config-file needs the feature gate APIServerTracing: turn it on, or drop the flag")
	}
	tracer, err := telemetry.NewTracer(ctx, c.config.TracingConfigFile)
	if err != nil {
		return err
	}
	c.onClose(tracer.Close)
	api.Authenticated = append(api.Authenticated, tracer.Filter)
	return nil
}

func (c *Cluster) componentPages(component string) map[string]http.Handler {
	pages := map[string]http.Handler{}
	if c.release.Enabled("ComponentStatusz") {
		pages["/statusz"] = telemetry.Statusz(component, c.release)
	}
	if c.release.Enabled("ComponentFlagz") {
		pages["/flagz"] = telemetry.Flagz(component, c.config.Flags)
	}
	return pages
}

func (c *Cluster) componentStatuses(context.Context) []object.Object {
	status := func(name string, fault error) object.Object {
		health := corev1.ComponentCondition{Type: corev1.ComponentHealthy, Status: corev1.ConditionTrue, Message: "ok"}
		if fault != nil {
			health.Status, health.Message = corev1.ConditionFalse, fault.Error()
		}
		return &corev1.ComponentStatus{ObjectMeta: metav1.ObjectMeta{Name: name}, Conditions: []corev1.ComponentCondition{health}}
	}
	off := errors.New("switched off by --controllers")
	scheduler, controllers := off, off
	for _, name := range manager.Names() {
		switch {
		case !manager.Enabled(c.config.Controllers, name):
		case name == manager.Scheduler:
			scheduler = nil
		default:
			controllers = nil
		}
	}
	return []object.Object{status("controller-manager", controllers), status("scheduler", scheduler), status("etcd-0", c.store.Health())}
}
