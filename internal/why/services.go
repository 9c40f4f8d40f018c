package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
)

func (f finding) examineService(service *corev1.Service) {
	if len(service.Spec.Selector) == 0 {
		f.fine("selects no pods, so its endpoints are not looked at")
		return
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	var selected []*object
	var ready []*corev1.Pod
	for _, obj := range f.list(pods, f.Namespace) {
		if selector.Matches(labels.Set(obj.GetLabels())) {
			selected = append(selected, obj)
			if pod := as[corev1.Pod](obj); podstate.Active(pod) && (podstate.Ready(pod) || service.Spec.PublishNotReadyAddresses) {
				ready = append(ready, pod)
			}
		}
	}
	f.wrong("has no endpoints")
	switch {
	case len(ready) == 0 && f.follow(selected...):
	case len(ready) == 0:
		f.because(Cause{
			Reason: "NoMatchingPod", Message: fmt.Sprintf("No running pod in its namespace matches its selector, %s.", selector),
			Details: f.nearMisses(service.Spec.Selector), Fix: "Make the Service's selector and the pods' labels agree, or start the pods.",
		})
	case f.blameTargetPorts(service, ready):
	case service.Spec.Type == corev1.ServiceTypeLoadBalancer && len(service.Status.LoadBalancer.Ingress) == 0:
		f.wrong("has no external address")
		if !f.blameLatestWarning("Change what that warning names.") {
			f.because(Cause{Reason: "NoLoadBalancer", Message: "No load balancer has taken it on.", Fix: "Install a load balancer controller, or use the type NodePort."})
		}
	default:
		f.fine("is ready, with %s", plural(len(ready), "pod"))
	}
}

// nearMisses lists the other values that pods have for the selector's keys.
func (f finding) nearMisses(selector map[string]string) []string {
	var seen []string
	for _, pod := range f.list(pods, f.Namespace) {
		for key, value := range pod.GetLabels() {
			if wanted, selected := selector[key]; selected && wanted != value {
				seen = append(seen, key+"="+value)
			}
		}
	}
	if slices.Sort(seen); len(seen) == 0 {
		return nil
	}
	return []string{"There are pods with " + some(slices.Compact(seen))}
}

func (f finding) blameTargetPorts(service *corev1.Service, ready []*corev1.Pod) bool {
	named := map[string]bool{}
	for _, pod := range ready {
		for _, c := range containersOf(pod) {
			for _, port := range c.Ports {
				named[port.Name] = true
			}
		}
	}
	for _, port := range service.Spec.Ports {
		if target := port.TargetPort; target.Type == intstr.String && !named[target.StrVal] {
			f.because(Cause{
				Reason: "MissingPort", Message: fmt.Sprintf("Its targetPort is %q, and none of its pods has a port of that name.", target.StrVal),
				Fix: "Give the container's port that name, or correct targetPort.",
			})
		}
	}
	return f.explained()
}

func (f finding) examineIngress(ingress *networkingv1.Ingress) {
	f.wrong("cannot serve")
	if backend := ingress.Spec.DefaultBackend; backend != nil && backend.Service != nil {
		f.followService(f.Namespace, backend.Service.Name)
	}
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		for _, path := range rule.HTTP.Paths {
			if path.Backend.Service != nil {
				f.followService(f.Namespace, path.Backend.Service.Name)
			}
		}
	}
	if len(ingress.Status.LoadBalancer.Ingress) == 0 {
		f.because(Cause{Reason: "NoIngressController", Message: "No ingress controller has given it an address.", Fix: "Install an ingress controller, and check ingressClassName."})
	}
	if !f.explained() {
		f.fine("is ready")
	}
}

func (f finding) followService(namespace, name string) {
	service, missing := f.get(services, namespace, name)
	if missing {
		f.because(Cause{
			Reason: "MissingService", Message: fmt.Sprintf("Its Service %s/%s does not exist.", namespace, name),
			Fix: fmt.Sprintf("Create the Service %s/%s, or correct or delete the %s %s.", namespace, name, f.Kind, f.Name),
		})
	}
	f.follow(service)
}
