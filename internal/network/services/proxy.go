// Package services keeps a node's routes in step with Services, their endpoints and pods' host ports, and is the load
// balancer of Services that name no other.
package services

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/network"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// Config configures the proxy.
type Config struct {
	Node      Node
	Forwarder network.Forwarder
	// DNS are the routes to the cluster's name server, which no object can take.
	DNS    []network.Route
	Client client.Interface
	Queues *queue.Group
	Clock  clock.PassiveClock
	Log    *slog.Logger
}

// proxy has one worker, which alone uses claims, checks and warned.
type proxy struct {
	Config
	queue  *queue.Queue[owner]
	events *events.Recorder
	claims claims
	checks healthChecks
	warned map[owner][]warning
}

type warning struct{ reason, message string }

// Start stages every route before it returns, so that the first rules to be written are complete, and then follows
// changes until ctx ends.
func Start(ctx context.Context, config Config) error {
	config.Client = config.Client.As(client.ControllerIdentity("service-controller"))
	p := &proxy{Config: config, claims: newClaims(), checks: healthChecks{}, warned: map[owner][]warning{}}
	p.queue = queue.New(p.Queues, "services", 1, p.sync)
	p.events = events.NewRecorder(p.Client, p.Queues, p.Clock, corev1.EventSource{Component: "kube-proxy", Host: p.Node.Name})
	granted, _, _ := p.claims.ask(owner{name: "cluster DNS"}, p.DNS)
	p.Forwarder.Stage(granted, nil)
	owners, err := p.existing(ctx)
	if err != nil {
		return err
	}
	for _, o := range owners {
		_, planned, err := p.plan(ctx, o)
		if err != nil {
			return err
		}
		p.stage(o, planned)
	}
	for _, o := range owners {
		p.queue.Add(o)
	}
	return p.subscribe(ctx)
}

func ownerOf(resource client.Resource, obj client.Object) owner {
	return owner{resource.Kind, obj.GetNamespace(), obj.GetName()}
}

// ByPrecedence sorts load balancers that have their address first, so that they keep it, and then goes by age.
func ByPrecedence(services []*corev1.Service) []*corev1.Service {
	slices.SortStableFunc(services, func(a, b *corev1.Service) int {
		if more := min(len(b.Status.LoadBalancer.Ingress), 1) - min(len(a.Status.LoadBalancer.Ingress), 1); more != 0 {
			return more
		}
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	return services
}

func (p *proxy) existing(ctx context.Context) (owners []owner, err error) {
	services, err := client.Services.On(p.Client).List(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, service := range ByPrecedence(services) {
		owners = append(owners, ownerOf(client.Services.Resource, service))
	}
	pods, err := client.Pods.On(p.Client).Lookup(ctx, client.PodsByNode, p.Node.Name)
	for _, pod := range pods {
		if len(p.Node.hostPorts(pod)) > 0 {
			owners = append(owners, ownerOf(client.Pods.Resource, pod))
		}
	}
	return owners, err
}

func (p *proxy) subscribe(ctx context.Context) error {
	follow := func(resource client.Resource, wake func(client.Object)) error {
		return p.Client.Subscribe(ctx, resource, func(old, current client.Object) {
			for _, obj := range []client.Object{old, current} {
				if obj != nil {
					wake(obj)
				}
			}
		})
	}
	return errors.Join(
		p.followZone(ctx),
		follow(client.Services.Resource, func(service client.Object) { p.queue.Add(ownerOf(client.Services.Resource, service)) }),
		follow(client.EndpointSlices.Resource, func(slice client.Object) {
			if name := slice.GetLabels()[discoveryv1.LabelServiceName]; name != "" {
				p.queue.Add(owner{client.Services.Kind, slice.GetNamespace(), name})
			}
		}),
		follow(client.Pods.Resource, func(pod client.Object) {
			if len(p.Node.hostPorts(pod.(*corev1.Pod))) > 0 {
				p.queue.Add(ownerOf(client.Pods.Resource, pod))
			}
		}),
	)
}

// plan returns a nil object, and no routes, for an owner that is gone.
func (p *proxy) plan(ctx context.Context, o owner) (client.Object, plan, error) {
	obj, err := p.Client.Get(ctx, o.resource(), o.namespace, o.name)
	switch {
	case apierrors.IsNotFound(err):
		return nil, plan{}, nil
	case err != nil:
		return nil, plan{}, err
	case o.kind == client.Pods.Kind:
		return obj, p.Node.planPod(obj.(*corev1.Pod)), nil
	}
	endpointSlices, err := client.EndpointSlices.On(p.Client).Lookup(ctx, client.SlicesByService, o.namespace+"/"+o.name)
	node := p.Node
	if registered, err := client.Nodes.On(p.Client).Get(ctx, "", node.Name); err == nil {
		node.zone = zoneOf(registered)
	}
	return obj, node.planService(obj.(*corev1.Service), endpointSlices), err
}

func (o owner) resource() client.Resource {
	if o.kind == client.Pods.Kind {
		return client.Pods.Resource
	}
	return client.Services.Resource
}

func (p *proxy) stage(o owner, planned plan) {
	granted, released, heirs := p.claims.ask(o, planned.routes)
	p.Forwarder.Stage(granted, released)
	for _, heir := range heirs {
		p.queue.Add(heir)
	}
}

func (p *proxy) sync(ctx context.Context, o owner) error {
	obj, planned, err := p.plan(ctx, o)
	if err != nil {
		return err
	}
	p.stage(o, planned)
	var warnings []warning
	for _, message := range planned.shortfalls {
		warnings = append(warnings, warning{"Unsupported", message})
	}
	for _, f := range p.claims.denied(o) {
		warnings = append(warnings, warning{"AddressInUse", fmt.Sprintf("%s belongs to %s; choose another port or address", f, p.claims.holder(f))})
	}
	if err = p.Forwarder.Commit(); err != nil {
		p.Log.Warn("cannot update the rules for Services", "error", err)
		warnings = append(warnings, warning{"FailedForwarding", err.Error()})
	}
	checkErr := p.checks.set(ctx, o, planned.health)
	if checkErr != nil {
		warnings = append(warnings, warning{"FailedToStartServiceHealthcheck", checkErr.Error()})
	}
	p.warn(o, obj, warnings)
	if service, is := obj.(*corev1.Service); is && err == nil && Balanced(service) && !p.Node.OneOfSeveral {
		err = p.publishBalancer(ctx, o, service)
	}
	return errors.Join(err, checkErr)
}

// warn records the warnings that are new for the object.
func (p *proxy) warn(o owner, obj client.Object, warnings []warning) {
	if obj == nil || len(warnings) == 0 {
		delete(p.warned, o)
		return
	}
	for _, w := range warnings {
		if !slices.Contains(p.warned[o], w) {
			p.events.Warning(events.About(o.resource(), obj), w.reason, "%s", w.message)
		}
	}
	p.warned[o] = warnings
}

// publishBalancer gives a Service the node's address, unless another has one of its ports there.
func (p *proxy) publishBalancer(ctx context.Context, o owner, service *corev1.Service) error {
	own := []corev1.LoadBalancerIngress{{IP: p.Node.IP.String(), IPMode: ptr.To(corev1.LoadBalancerIPModeVIP)}}
	if slices.ContainsFunc(p.claims.denied(o), func(f network.Frontend) bool { return f.Addr() == p.Node.IP }) {
		own = nil
	}
	if slices.EqualFunc(service.Status.LoadBalancer.Ingress, own, func(a, b corev1.LoadBalancerIngress) bool { return a.IP == b.IP }) {
		return nil
	}
	service = service.DeepCopy()
	service.Status.LoadBalancer.Ingress = own
	_, err := client.Services.On(p.Client).UpdateStatus(ctx, service)
	return err
}
