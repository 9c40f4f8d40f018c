package agent

import (
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// Handler serves the kubelet's routes for all of the agent's nodes. It checks no credentials: that is for the caller.
func (a *Agent) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", a.serveLogs)
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		mux.HandleFunc(method+" /exec/{namespace}/{pod}/{container}", a.streaming(streamTarget.exec))
		mux.HandleFunc(method+" /attach/{namespace}/{pod}/{container}", a.streaming(streamTarget.attach))
		mux.HandleFunc(method+" /portForward/{namespace}/{pod}", a.streaming(streamTarget.portForward))
	}
	return mux
}

// Runs reports whether a node is one of the agent's.
func (a *Agent) Runs(nodeName string) bool { return a.nodes[nodeName] != nil }

// findPod returns the pod that a route names, or refuses the request and returns nil.
func (a *Agent) findPod(response http.ResponseWriter, request *http.Request) (*corev1.Pod, *node) {
	pod, err := client.Pods.On(a.Client).Get(request.Context(), request.PathValue("namespace"), request.PathValue("pod"))
	if err != nil || !a.Runs(pod.Spec.NodeName) {
		refuseRequest(response, http.StatusNotFound, fmt.Errorf("pod %q does not exist", request.PathValue("pod")))
		return nil, nil
	}
	n := a.nodes[pod.Spec.NodeName]
	if silent, _ := n.mode(); silent {
		refuseRequest(response, http.StatusServiceUnavailable, fmt.Errorf("node %q is unreachable", n.name))
		return nil, nil
	}
	return pod, n
}

// refuseRequest adds no newline, because the API server quotes the body in its own message.
func refuseRequest(response http.ResponseWriter, code int, err error) {
	response.Header().Set("Content-Type", "text/plain")
	response.WriteHeader(code)
	fmt.Fprint(response, err)
}
