// Package proxy passes requests on to nodes, pods and Services.
package proxy

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	utilproxy "k8s.io/apimachinery/pkg/util/proxy"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/registry"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const defaultKubeletPort = 10250

// Proxy's methods are stream handlers of the API server.
type Proxy struct {
	Client   client.Interface
	Registry *registry.Registry
	Release  *release.Release
	// Local returns the agent of a node that runs in this process, or nil.
	Local func(node string) http.Handler
	// Kubelets gives the way to the agent of another node.
	Kubelets func(node *corev1.Node) http.RoundTripper
	// Workloads reaches pods, without credentials.
	Workloads http.RoundTripper
}

// Pod serves pods/proxy.
func (p *Proxy) Pod(w http.ResponseWriter, r *http.Request, t registry.Target, path string) error {
	scheme, name, port, valid := utilnet.SplitSchemeNamePort(t.Name)
	if !valid {
		return apierrors.NewBadRequest(fmt.Sprintf("invalid pod request %q", t.Name))
	}
	if err := p.admit(r, t, path, &corev1.PodProxyOptions{TypeMeta: optionsType("PodProxyOptions"), Path: "/" + path}); err != nil {
		return err
	}
	pod, err := client.Pods.On(p.Client).Get(r.Context(), t.Namespace, name)
	if err != nil {
		return err
	}
	if err := checkProxyable(pod.Status.PodIP); err != nil {
		return err
	}
	for _, container := range pod.Spec.Containers {
		if port == "" && len(container.Ports) > 0 {
			port = strconv.Itoa(int(container.Ports[0].ContainerPort))
		}
	}
	forward(w, r, location(scheme, pod.Status.PodIP, port), path, p.Workloads)
	return nil
}

// Service serves services/proxy.
func (p *Proxy) Service(w http.ResponseWriter, r *http.Request, t registry.Target, path string) error {
	scheme, name, port, valid := utilnet.SplitSchemeNamePort(t.Name)
	if !valid {
		return apierrors.NewBadRequest(fmt.Sprintf("invalid service request %q", t.Name))
	}
	if err := p.admit(r, t, path, &corev1.ServiceProxyOptions{TypeMeta: optionsType("ServiceProxyOptions"), Path: "/" + path}); err != nil {
		return err
	}
	address, err := podBehind(r.Context(), p.Client, t.Namespace, name, port)
	if err != nil {
		return err
	}
	if address == nil {
		return apierrors.NewServiceUnavailable(fmt.Sprintf("no endpoints available for service %q", t.Name))
	}
	forward(w, r, location(scheme, address.host, strconv.Itoa(int(address.port))), path, p.Workloads)
	return nil
}

// Node serves nodes/proxy.
func (p *Proxy) Node(w http.ResponseWriter, r *http.Request, t registry.Target, path string) error {
	scheme, name, port, valid := utilnet.SplitSchemeNamePort(t.Name)
	if !valid {
		return apierrors.NewBadRequest(fmt.Sprintf("invalid node request %q", t.Name))
	}
	if err := p.admit(r, t, path, &corev1.NodeProxyOptions{TypeMeta: optionsType("NodeProxyOptions"), Path: "/" + path}); err != nil {
		return err
	}
	node, err := client.Nodes.On(p.Client).Get(r.Context(), "", name)
	if err != nil {
		return err
	}
	toAgent := port == "" || port == kubeletPort(node)
	if agent := p.Local(name); agent != nil && toAgent {
		forwarded := r.Clone(r.Context())
		forwarded.URL = &url.URL{Path: pathBehind(r, path), RawQuery: r.URL.RawQuery}
		agent.ServeHTTP(w, forwarded)
		return nil
	}
	host, err := addressOf(node)
	if err != nil {
		return err
	}
	if _, err := netip.ParseAddr(host); err == nil {
		if err := checkProxyable(host); err != nil {
			return err
		}
	}
	if toAgent {
		forward(w, r, location("https", host, kubeletPort(node)), path, p.Kubelets(node))
	} else {
		forward(w, r, location(scheme, host, port), path, p.Workloads)
	}
	return nil
}

func optionsType(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

func (p *Proxy) admit(r *http.Request, t registry.Target, path string, options runtime.Object) error {
	if slices.Contains(strings.Split(path, "/"), "..") {
		return apierrors.NewBadRequest("a proxied path may not contain ..")
	}
	return p.Registry.AdmitStream(r.Context(), t, options)
}

// AgentOf returns the routes of a node, be it in this process or on another machine.
func (p *Proxy) AgentOf(ctx context.Context, name string) (http.Handler, error) {
	if agent := p.Local(name); agent != nil {
		return agent, nil
	}
	node, err := client.Nodes.On(p.Client).Get(ctx, "", name)
	if err != nil {
		return nil, err
	}
	host, err := addressOf(node)
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target := location("https", host, kubeletPort(node))
		target.Path, target.RawQuery = r.URL.Path, r.URL.RawQuery
		utilproxy.NewUpgradeAwareHandler(target, p.Kubelets(node), false, false, responder{}).ServeHTTP(w, r)
	}), nil
}

func addressOf(node *corev1.Node) (string, error) {
	preferred := []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP, corev1.NodeInternalDNS, corev1.NodeExternalDNS, corev1.NodeHostName}
	for _, wanted := range preferred {
		for _, address := range node.Status.Addresses {
			if address.Type == wanted {
				return address.Address, nil
			}
		}
	}
	return "", apierrors.NewInternalError(fmt.Errorf("no preferred addresses found; known addresses: %v", node.Status.Addresses))
}

func kubeletPort(node *corev1.Node) string {
	if port := node.Status.DaemonEndpoints.KubeletEndpoint.Port; port > 0 {
		return strconv.Itoa(int(port))
	}
	return strconv.Itoa(defaultKubeletPort)
}

// checkProxyable keeps whoever may write a status from reaching the server's own loopback or link-local neighbours.
func checkProxyable(ip string) error {
	if address, err := netip.ParseAddr(ip); err != nil || !address.IsGlobalUnicast() {
		return apierrors.NewBadRequest("address not allowed")
	}
	return nil
}

func location(scheme, host, port string) *url.URL {
	if scheme == "" {
		scheme = "http"
	}
	return &url.URL{Scheme: scheme, Host: strings.TrimSuffix(net.JoinHostPort(host, port), ":")}
}

// forward also rewrites links in the answer, so that they lead through the proxy.
func forward(w http.ResponseWriter, r *http.Request, target *url.URL, path string, transport http.RoundTripper) {
	if path != "" || strings.HasSuffix(r.URL.Path, "/") { // The empty path draws a redirect.
		target.Path = pathBehind(r, path)
	}
	target.RawQuery = r.URL.RawQuery
	utilproxy.NewUpgradeAwareHandler(target, transport, true, false, responder{}).ServeHTTP(w, r)
}

// pathBehind puts back the final slash, which routing has dropped.
func pathBehind(r *http.Request, path string) string {
	if path != "" && strings.HasSuffix(r.URL.Path, "/") {
		path += "/"
	}
	return "/" + path
}

type responder struct{}

func (responder) Error(w http.ResponseWriter, r *http.Request, err error) { respond.Error(w, r, err) }
