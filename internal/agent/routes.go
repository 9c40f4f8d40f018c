package agent

import (
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// Handler serves the kubelet's routes for a node. It is nil unless the node is one of the agent's. It checks no
// credentials: that is for the caller.
func (a *Agent) Handler(nodeName string) http.Handler {
	n := a.nodes[nodeName]
	if n == nil {
		return nil
	}
	mux := http.NewServeMux()
	n.routeHealth(mux)
	mux.HandleFunc("GET /metrics", n.serveMetrics)
	mux.HandleFunc("GET /pods", n.servePods)
	mux.HandleFunc("GET /pods/{$}", n.servePods)
	n.addUsageRoutes(mux)
	for path, page := range a.Pages {
		mux.Handle("GET "+path, page)
	}
	n.routeDebugging(mux)
	routes := n.observer.Requests(mux)
	return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if silent, _ := n.mode(); silent {
			refuseRequest(response, http.StatusServiceUnavailable, fmt.Errorf("node %q is unreachable", n.name))
			return
		}
		routes.ServeHTTP(response, request)
	})
}

// routeDebugging adds the routes that enableDebuggingHandlers can turn off.
func (n *node) routeDebugging(mux *http.ServeMux) {
	route := func(pattern string, serve http.HandlerFunc) {
		if !*n.settings.EnableDebuggingHandlers {
			serve = func(response http.ResponseWriter, _ *http.Request) {
				http.Error(response, "Debug endpoints are disabled.", http.StatusMethodNotAllowed)
			}
		}
		mux.HandleFunc(pattern, serve)
	}
	route("GET /configz", n.serveSettings)
	if *n.settings.EnableSystemLogHandler && !n.instant {
		route("GET /logs/", serveSystemLogs)
	}
	route("GET /runningpods", n.serveRunningPods)
	route("GET /runningpods/{$}", n.serveRunningPods)
	route("GET /containerLogs/{namespace}/{pod}/{container}", n.serveLogs)
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		route(method+" /exec/{namespace}/{pod}/{container}", n.streaming(streamTarget.exec))
		route(method+" /attach/{namespace}/{pod}/{container}", n.streaming(streamTarget.attach))
		route(method+" /portForward/{namespace}/{pod}", n.streaming(streamTarget.portForward))
	}
}

// findPod returns the pod that a route names, or refuses the request and returns nil.
func (n *node) findPod(response http.ResponseWriter, request *http.Request) *corev1.Pod {
	pod, err := client.Pods.On(n.agent.Client).Get(request.Context(), request.PathValue("namespace"), request.PathValue("pod"))
	if err != nil || pod.Spec.NodeName != n.name {
		refuseRequest(response, http.StatusNotFound, fmt.Errorf("pod %q does not exist", request.PathValue("pod")))
		return nil
	}
	return pod
}

// refuseRequest adds no newline, because the API server quotes the body in its own message.
func refuseRequest(response http.ResponseWriter, code int, err error) {
	response.Header().Set("Content-Type", "text/plain")
	response.WriteHeader(code)
	fmt.Fprint(response, err)
}
