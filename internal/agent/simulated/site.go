package simulated

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
	"github.com/pinnace-k8s/pinnace/internal/agent/volume"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/sim"
)

// site gives a pod its script. With no process, volumes and variables are only checked for what they need.
type site struct {
	claimCheck
	runtime *sim.Runtime
	client  client.Interface
	uid     string
}

func (s site) sources(facts podenv.Facts) podenv.Sources {
	return podenv.Sources{Facts: facts, ConfigMaps: client.ConfigMaps.On(s.client), Secrets: client.Secrets.On(s.client)}
}

func (s site) Furnish(ctx context.Context, facts podenv.Facts) (time.Time, error) {
	s.runtime.Direct(s.uid, func(container string, attempt int) sim.Fate { return fate(facts.Pod, container, attempt) })
	return time.Time{}, volume.CheckSources(ctx, s.sources(facts))
}

func (s site) Vacate() error {
	s.runtime.Direct(s.uid, nil)
	return nil
}

func (site) Demolish() error          { return nil }
func (site) Forget(string, int) error { return nil }

func (site) TerminationMessage(lifecycle.Member, runtime.Container) string { return "" }

func (site) SandboxConfig(context.Context, *corev1.Pod) (runtime.SandboxConfig, error) {
	return runtime.SandboxConfig{}, nil
}

func (s site) ContainerConfig(ctx context.Context, facts podenv.Facts, m lifecycle.Member, _ int, _ runtime.Image) (runtime.ContainerConfig, error) {
	_, err := s.sources(facts).Variables(ctx, m.Container, &podenv.Variables{})
	return runtime.ContainerConfig{}, err
}

func (site) Hook(context.Context, podenv.Facts, lifecycle.Action, *corev1.LifecycleHandler) error {
	return nil
}

func (s site) Images(pod *corev1.Pod, container string) runtime.Images {
	m, _ := lifecycle.Find(pod, container)
	if scriptOf(pod, m).failPull {
		return unavailable{s.runtime}
	}
	if m.ImagePullPolicy == corev1.PullNever { // such an image was loaded beforehand
		_, _ = s.runtime.PullImage(context.Background(), m.Image, runtime.PullOptions{})
	}
	return s.runtime
}

// unavailable has no image and can get none.
type unavailable struct{ runtime.Images }

func (unavailable) ImageStatus(context.Context, string) (runtime.Image, error) {
	return runtime.Image{}, runtime.ErrNotFound
}

func (unavailable) PullImage(context.Context, string, runtime.PullOptions) (runtime.Image, error) {
	return runtime.Image{}, errors.New("simulated failure, as " + FailPull + " asks")
}

func (site) Probe(_ context.Context, facts podenv.Facts, action lifecycle.Action) lifecycle.ProbeResult {
	if slices.Contains(scriptOf(facts.Pod, action.Member).failProbes, strings.ToLower(action.Probe.String())) {
		return lifecycle.ProbeResult{Err: errors.New("simulated failure, as " + FailProbe + " asks")}
	}
	return lifecycle.ProbeResult{Lasting: true}
}

// Logs explains itself, since an empty log would look like a quiet program.
func (site) Logs(_ context.Context, out io.Writer, _ string, _ int, options *corev1.PodLogOptions, exited <-chan struct{}) error {
	_, err := io.WriteString(out, "This container is on a simulated node, which runs no processes.\n")
	if options.Follow && err == nil {
		<-exited
	}
	return err
}
