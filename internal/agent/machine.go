package agent

import (
	"context"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// A Machine is all that differs between a real node and a simulated one.
type Machine interface {
	Runtime() runtime.Runtime
	// Describe says what the node is like now. It is given the Node object, or nil before there is one.
	Describe(ctx context.Context, node *corev1.Node) Description
	// Resume is called once, before any pod is handled, with the pods that are bound to the node. It returns the
	// UIDs of all pods for which the machine still holds something.
	Resume(pods []*corev1.Pod) ([]types.UID, error)
	// Review says what of a pod the machine cannot honour. A refusal fails the pod.
	Review(pod *corev1.Pod) (warnings []lifecycle.Event, refusal *lifecycle.Event)
	// Site returns the place for one pod. It does no I/O.
	Site(uid types.UID) Site
}

// Description is the part of a Node that comes from its machine.
type Description struct {
	Name                  string
	IP                    string
	PodCIDR               string
	Labels                map[string]string
	Capacity, Allocatable corev1.ResourceList
	Info                  corev1.NodeSystemInfo
	Images                []corev1.ContainerImage
	// NotReady, if set, says why the node is not ready.
	NotReady string
	// Silent cuts the node off: it sends no heartbeat and handles no pod.
	Silent bool
	// Instant says that starting a container takes no time, so the states on the way are not worth a write.
	Instant bool
}

// A Site holds what one pod needs beside its containers. Calls for a pod come one at a time, except for those that
// say otherwise.
type Site interface {
	// Furnish sets up the pod's volumes, or brings them up to date. It returns when, in real time, to call it again;
	// zero means only after a change.
	Furnish(ctx context.Context, pod podenv.Facts) (again time.Time, err error)
	// Vacate undoes Furnish as far as mounts go. Logs and files stay.
	Vacate() error
	// Demolish removes everything.
	Demolish() error

	SandboxConfig(ctx context.Context, pod *corev1.Pod) (runtime.SandboxConfig, error)
	// ContainerConfig leaves the name, attempt, image and resources to the caller.
	ContainerConfig(ctx context.Context, pod podenv.Facts, m lifecycle.Member, attempt int, image runtime.Image) (runtime.ContainerConfig, error)
	// Images is where a container's image comes from.
	Images(pod *corev1.Pod, container string) runtime.Images
	// TerminationMessage returns what an exited container left to be shown in its status.
	TerminationMessage(m lifecycle.Member, exited runtime.Container) string
	// Forget removes the files of a container's runs before the given attempt.
	Forget(container string, before int) error

	// Probe, Hook and Logs may be called at any time.

	Probe(ctx context.Context, pod podenv.Facts, action lifecycle.Action) lifecycle.ProbeResult
	// Hook runs an exec or HTTP handler.
	Hook(ctx context.Context, pod podenv.Facts, action lifecycle.Action, handler *corev1.LifecycleHandler) error
	// Logs copies one run's output. If it follows, it goes on until exited is closed.
	Logs(ctx context.Context, out io.Writer, container string, attempt int, options *corev1.PodLogOptions, exited <-chan struct{}) error
}
