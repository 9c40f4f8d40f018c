package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/pullsecret"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// firstProgressReport is how long a pull runs before an event says how far it is. The gap then doubles, because
// only so many events about one pod are kept.
const firstProgressReport = 5 * time.Second

// start starts a container, or begins to pull its image.
func (w *worker) start(ctx context.Context, pod *corev1.Pod, action lifecycle.Action) {
	m := action.Member
	image, present := w.findImage(ctx, pod, action)
	if !present {
		return
	}
	config, err := w.site.ContainerConfig(ctx, w.facts(pod), m, action.Attempt, image)
	if err != nil {
		w.startFailed(m, "CreateContainerConfigError", err)
		return
	}
	config.Name, config.Attempt, config.Labels = m.Name, action.Attempt, action.Labels
	config.Image, config.Resources = m.Image, w.adjust(m.Name, containerLimits(pod, m))
	if config.PIDNamespaceOf, err = w.debugTarget(pod, m); err != nil {
		w.startFailed(m, "CreateContainerConfigError", err)
		return
	}
	_, err = w.node.observed.StartContainer(ctx, w.state.Sandbox().ID, config)
	if _, created := errors.AsType[*runtime.StartError](err); err != nil && !created {
		w.startFailed(m, "CreateContainerError", err)
		return
	}
	w.announce(m, normal("Created", "Created container: %s", m.Name))
	if err != nil {
		w.announce(m, warning("Failed", "Error: %v", err))
	} else {
		w.announce(m, normal("Started", "Started container %s", m.Name))
	}
	if err := w.site.Forget(m.Name, action.Attempt-1); err != nil {
		w.node.agent.Log.Warn("cannot remove old container logs", "pod", lifecycle.Describe(pod), "error", err)
	}
}

func (w *worker) startFailed(m lifecycle.Member, reason string, err error) {
	w.announce(m, warning("Failed", "Error: %v", err))
	w.state.StartFailed(m, reason, err.Error(), w.now())
}

// debugTarget returns the ID of the container whose processes an ephemeral container asks to see, if any.
func (w *worker) debugTarget(pod *corev1.Pod, m lifecycle.Member) (string, error) {
	for _, ephemeral := range pod.Spec.EphemeralContainers {
		if target := ephemeral.TargetContainerName; ephemeral.Name == m.Name && target != "" {
			id, running := w.state.Running(target)
			if !running {
				return "", fmt.Errorf("unable to find target container %s", target)
			}
			return id, nil
		}
	}
	return "", nil
}

// findImage applies the pull policy. If the image is not to be had yet, it has told the state so.
func (w *worker) findImage(ctx context.Context, pod *corev1.Pod, action lifecycle.Action) (runtime.Image, bool) {
	m := action.Member
	images := w.node.observer.Images(w.site.Images(pod, m.Name))
	image, err := images.ImageStatus(ctx, m.Image)
	hinder := func(reason string, event lifecycle.Event) {
		w.announce(m, event)
		w.announce(m, warning("Failed", "Error: %s", reason))
		w.state.StartFailed(m, reason, event.Message, w.now())
	}
	switch {
	case err == nil && action.Pulled:
		return image, true
	case err == nil && m.ImagePullPolicy != corev1.PullAlways:
		w.announce(m, normal("Pulled", "Container image %q already present on machine", m.Image))
		return image, true
	case errors.Is(err, runtime.ErrInvalidImageName):
		hinder("InvalidImageName", warning("InspectFailed", "Failed to apply default image tag %q: couldn't parse image name %[1]q: %v", m.Image, err))
	case err != nil && (action.Pulled || !errors.Is(err, runtime.ErrNotFound)):
		hinder("ImageInspectError", warning("InspectFailed", "Failed to inspect image %q: %v", m.Image, err))
	case m.ImagePullPolicy == corev1.PullNever:
		hinder("ErrImageNeverPull", warning("ErrImageNeverPull", "Container image %q is not present with pull policy of Never", m.Image))
	case !action.MayPull:
		hinder(lifecycle.ReasonPullBackOff, normal("BackOff", "Back-off pulling image %q", m.Image))
	default:
		w.pull(ctx, pod, m, images)
	}
	return runtime.Image{}, false
}

func (w *worker) pull(ctx context.Context, pod *corev1.Pod, m lifecycle.Member, images runtime.Images) {
	announce := w.announcer(m)
	options := runtime.PullOptions{Credentials: w.credentials(ctx, pod, m.Image)}
	announce(normal("Pulling", "Pulling image %q", m.Image))
	w.state.Pulling(m)
	ctx = w.tasks
	w.background(ctx, 0, func() func() {
		began, gap := time.Now(), firstProgressReport
		options.Progress = func(done, total int64) {
			if time.Since(began) >= gap {
				gap *= 2
				announce(normal("Pulling", "Still pulling image %q: %.1f of %.1f MB", m.Image, float64(done)/1e6, float64(total)/1e6))
			}
		}
		image, err := images.PullImage(ctx, m.Image, options)
		took := time.Since(began).Round(time.Millisecond)
		return func() {
			if err != nil {
				announce(warning("Failed", "Failed to pull image %q: %v", m.Image, err))
				announce(warning("Failed", "Error: %s", lifecycle.ReasonPullFailed))
			} else {
				announce(normal("Pulled", "Successfully pulled image %q in %v (%[2]v including waiting). Image size: %d bytes.", m.Image, took, image.SizeBytes))
			}
			w.state.PullEnded(m, err, w.now())
		}
	})
}

// credentials returns the logins in the pod's pull secrets that are for this image.
func (w *worker) credentials(ctx context.Context, pod *corev1.Pod, image string) []runtime.Credential {
	var logins []pullsecret.Login
	for _, ref := range pod.Spec.ImagePullSecrets {
		secret, err := client.Secrets.On(w.node.client).Get(ctx, pod.Namespace, ref.Name)
		if err != nil {
			w.announce(lifecycle.Member{}, warning("FailedToRetrieveImagePullSecret",
				"Unable to retrieve some image pull secrets (%s); attempting to pull the image may not succeed.", ref.Name))
			continue
		}
		parsed, err := pullsecret.Parse(secret)
		if err != nil {
			w.announce(lifecycle.Member{}, warning("FailedToRetrieveImagePullSecret", "Image pull secret %s is unusable: %v", ref.Name, err))
		}
		logins = append(logins, parsed...)
	}
	return pullsecret.For(image, logins)
}
