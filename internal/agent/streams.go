package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/stream"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// A streamTarget is a pod on a node that runs real containers.
type streamTarget struct {
	runtime.Streamer
	pod  *corev1.Pod
	node *node
}

// streaming makes a route of a function whose errors are the client's, and come before any answer.
func (n *node) streaming(serve func(streamTarget, http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(response http.ResponseWriter, request *http.Request) {
		pod := n.findPod(response, request)
		if pod == nil {
			return
		}
		streamer, ok := n.runtime.(runtime.Streamer)
		if !ok {
			refuseRequest(response, http.StatusBadRequest, fmt.Errorf("pod %q is on the simulated node %q, which runs no processes; exec, attach and port-forward need a real node (pinnace up --runtime oci)", pod.Name, n.name))
		} else if err := serve(streamTarget{streamer, pod, n}, response, request); err != nil {
			refuseRequest(response, http.StatusBadRequest, err)
		}
	}
}

func (t streamTarget) exec(response http.ResponseWriter, request *http.Request) error {
	id, err := t.running(request.PathValue("container"))
	if err != nil {
		return err
	}
	command := request.URL.Query()[corev1.ExecCommandParam]
	if len(command) == 0 {
		return errors.New("you must specify a command")
	}
	return stream.Command(func(ctx context.Context, streams runtime.Streams) (int, error) {
		return t.ExecStreaming(ctx, id, command, streams)
	}).Serve(response, request)
}

func (t streamTarget) attach(response http.ResponseWriter, request *http.Request) error {
	id, err := t.running(request.PathValue("container"))
	if err != nil {
		return err
	}
	return stream.Command(func(ctx context.Context, streams runtime.Streams) (int, error) {
		return 0, t.Attach(ctx, id, streams)
	}).Serve(response, request)
}

func (t streamTarget) running(container string) (id string, err error) {
	for _, status := range lifecycle.Statuses(t.pod) {
		if run, _ := lifecycle.Recall(status); status.Name == container && status.State.Running != nil {
			return run.ID, nil
		}
	}
	return "", fmt.Errorf("container not found (%q): it is not running; kubectl describe pod %s says why", container, t.pod.Name)
}

func (t streamTarget) portForward(response http.ResponseWriter, request *http.Request) error {
	sandboxes, err := t.node.runtime.ListSandboxes(request.Context())
	if err != nil {
		return err
	}
	for _, sandbox := range sandboxes {
		if sandbox.Ready && sandbox.UID == string(t.pod.UID) {
			dial := func(ctx context.Context, port uint16) (*net.TCPConn, error) { return t.Dial(ctx, sandbox.ID, port) }
			return stream.Ports{Pod: t.pod.Name, UID: sandbox.UID, Dial: dial}.Serve(response, request)
		}
	}
	return fmt.Errorf("pod %q is not running; kubectl describe pod %s says why", t.pod.Name, t.pod.Name)
}
