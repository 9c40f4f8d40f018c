package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/logfile"
)

func (n *node) serveLogs(response http.ResponseWriter, request *http.Request) {
	ctx, container := request.Context(), request.PathValue("container")
	options, err := logfile.ParseQuery(request.URL.Query())
	if err != nil {
		refuseRequest(response, http.StatusBadRequest, err)
		return
	}
	pod := n.findPod(response, request)
	if pod == nil {
		return
	}
	id, attempt, err := chooseRun(pod, container, options.Previous)
	if err != nil {
		refuseRequest(response, http.StatusBadRequest, err)
		return
	}
	response.Header().Set("Content-Type", "text/plain")
	out := &flushingWriter{response: response}
	if options.Follow {
		out.flush()
	}
	err = n.machine.Site(pod.UID).Logs(ctx, out, container, attempt, options, n.exitOf(ctx, pod.UID, id))
	if err != nil && ctx.Err() == nil {
		if !out.begun {
			response.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprintf(response, "unable to retrieve container logs for %s://%s: %v", n.runtime.Name(), id, err)
	}
}

// chooseRun finds the run of a container whose log is asked for.
func chooseRun(pod *corev1.Pod, container string, wantPrevious bool) (id string, attempt int, err error) {
	subject := fmt.Sprintf("container %q in pod %q", container, pod.Name)
	statuses := lifecycle.Statuses(pod)
	i := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == container })
	if i < 0 {
		return "", 0, errors.New(subject + " is not available")
	}
	waiting := statuses[i].State.Waiting
	run, previous := lifecycle.Recall(statuses[i])
	if wantPrevious && waiting == nil {
		run = previous
	}
	switch {
	case run != nil && run.ID != "":
		return run.ID, run.Attempt, nil
	case wantPrevious:
		return "", 0, errors.New("previous terminated " + subject + " not found")
	case waiting == nil:
		return "", 0, errors.New(subject + " is terminated")
	case waiting.Reason == lifecycle.ReasonPullFailed:
		return "", 0, errors.New(subject + " is waiting to start: image can't be pulled")
	case waiting.Reason == lifecycle.ReasonPullBackOff:
		return "", 0, errors.New(subject + " is waiting to start: trying and failing to pull image")
	}
	return "", 0, errors.New(subject + " is waiting to start: " + waiting.Reason)
}

// exitOf returns a channel that is closed once a container does not run, or ctx has ended.
func (n *node) exitOf(ctx context.Context, uid types.UID, containerID string) <-chan struct{} {
	watching, exited := context.WithCancel(ctx)
	n.mu.Lock()
	w := n.workers[uid]
	n.mu.Unlock()
	if w == nil {
		exited()
		return watching.Done()
	}
	w.post(func() {
		if run := w.runs[containerID]; run != nil {
			release := context.AfterFunc(run.alive, exited)
			context.AfterFunc(watching, func() { release() })
		} else {
			exited()
		}
	})
	return watching.Done()
}

// flushingWriter sends each write at once.
type flushingWriter struct {
	response http.ResponseWriter
	begun    bool
}

func (f *flushingWriter) Write(data []byte) (int, error) {
	defer f.flush()
	return f.response.Write(data)
}

func (f *flushingWriter) flush() {
	f.begun = true
	_ = http.NewResponseController(f.response).Flush() // a writer that cannot flush still delivers in the end
}
