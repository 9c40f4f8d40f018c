package machines

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/membership"
	"github.com/pinnace-k8s/pinnace/internal/network/services"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// startBalancers gives each LoadBalancer Service the addresses of the machines, each of which answers for it.
func startBalancers(ctx context.Context, env controller.Env) error {
	rounds := queue.New(env.Queues, "load balancers", 1, func(ctx context.Context, _ struct{}) error { return publishBalancers(ctx, env.Client) })
	return errors.Join(
		client.Services.On(env.Client).Subscribe(ctx, func(old, current *corev1.Service) {
			if slices.ContainsFunc(controller.Versions(old, current), services.Balanced) {
				rounds.Add(struct{}{})
			}
		}),
		client.Nodes.On(env.Client).Subscribe(ctx, func(old, current *corev1.Node) {
			if balancerAddress(old) != balancerAddress(current) {
				rounds.Add(struct{}{})
			}
		}),
	)
}

// balancerAddress is zero for a node to which no client should be sent.
func balancerAddress(node *corev1.Node) netip.Addr {
	if node == nil {
		return netip.Addr{}
	}
	_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
	ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	if excluded || !ready {
		return netip.Addr{}
	}
	return membership.Address(node)
}

func publishBalancers(ctx context.Context, c client.Interface) error {
	nodes, err := client.Nodes.On(c).List(ctx, "")
	if err != nil || !slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return membership.Address(node).IsValid() }) {
		return err // Load balancers are then some other program's.
	}
	var addresses []corev1.LoadBalancerIngress
	for _, node := range nodes {
		if address := balancerAddress(node); address.IsValid() {
			addresses = append(addresses, corev1.LoadBalancerIngress{IP: address.String(), IPMode: new(corev1.LoadBalancerIPModeVIP)})
		}
	}
	all, err := client.Services.On(c).List(ctx, "")
	taken := ports{}
	for _, service := range services.ByPrecedence(slices.DeleteFunc(all, func(s *corev1.Service) bool { return !services.Balanced(s) })) {
		granted := addresses
		if !taken.claim(service) {
			granted = nil
		}
		if !slices.EqualFunc(service.Status.LoadBalancer.Ingress, granted, func(a, b corev1.LoadBalancerIngress) bool { return a.IP == b.IP }) {
			updated := *service
			updated.Status.LoadBalancer.Ingress = granted
			_, failure := client.Services.On(c).UpdateStatus(ctx, &updated)
			err = errors.Join(err, controller.IgnoreNotFound(failure))
		}
	}
	return err
}

// ports are those that some Service has on every machine.
type ports map[corev1.ServicePort]bool

// claim reports whether all of a Service's ports were free.
func (p ports) claim(service *corev1.Service) bool {
	free := true
	for _, port := range service.Spec.Ports {
		key := corev1.ServicePort{Protocol: port.Protocol, Port: port.Port}
		free, p[key] = free && !p[key], true
	}
	return free
}
