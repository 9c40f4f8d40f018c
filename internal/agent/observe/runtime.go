package observe

import (
	"context"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// Runtime observes the calls that change something. The result has none of the runtime's optional interfaces.
func (o *Observer) Runtime(r runtime.Runtime) runtime.Runtime {
	if o == nil {
		return r
	}
	return observedRuntime{r, o}
}

// Images observes pulls.
func (o *Observer) Images(images runtime.Images) runtime.Images {
	if o == nil {
		return images
	}
	return observedImages{images, o}
}

type observedImages struct {
	runtime.Images
	observer *Observer
}

func (i observedImages) PullImage(ctx context.Context, name string, options runtime.PullOptions) (image runtime.Image, err error) {
	err = i.observer.call(ctx, "pull_image", "ImageService/PullImage", func(ctx context.Context) (err error) {
		image, err = i.Images.PullImage(ctx, name, options)
		return err
	})
	return image, err
}

type observedRuntime struct {
	runtime.Runtime
	observer *Observer
}

func (r observedRuntime) RunSandbox(ctx context.Context, config runtime.SandboxConfig) (sandbox runtime.Sandbox, err error) {
	err = r.observer.call(ctx, "run_podsandbox", "RuntimeService/RunPodSandbox", func(ctx context.Context) (err error) {
		sandbox, err = r.Runtime.RunSandbox(ctx, config)
		return err
	})
	return sandbox, err
}

func (r observedRuntime) StopSandbox(ctx context.Context, id string) error {
	return r.observer.call(ctx, "stop_podsandbox", "RuntimeService/StopPodSandbox", func(ctx context.Context) error {
		return r.Runtime.StopSandbox(ctx, id)
	})
}

func (r observedRuntime) RemoveSandbox(ctx context.Context, id string) error {
	return r.observer.call(ctx, "remove_podsandbox", "RuntimeService/RemovePodSandbox", func(ctx context.Context) error {
		return r.Runtime.RemoveSandbox(ctx, id)
	})
}

func (r observedRuntime) StartContainer(ctx context.Context, sandboxID string, config runtime.ContainerConfig) (container runtime.Container, err error) {
	err = r.observer.call(ctx, "start_container", "RuntimeService/StartContainer", func(ctx context.Context) (err error) {
		container, err = r.Runtime.StartContainer(ctx, sandboxID, config)
		return err
	})
	return container, err
}

func (r observedRuntime) StopContainer(ctx context.Context, id string, grace time.Duration) error {
	return r.observer.call(ctx, "stop_container", "RuntimeService/StopContainer", func(ctx context.Context) error {
		return r.Runtime.StopContainer(ctx, id, grace)
	})
}

func (r observedRuntime) RemoveContainer(ctx context.Context, id string) error {
	return r.observer.call(ctx, "remove_container", "RuntimeService/RemoveContainer", func(ctx context.Context) error {
		return r.Runtime.RemoveContainer(ctx, id)
	})
}

func (r observedRuntime) UpdateContainer(ctx context.Context, id string, resources runtime.Resources) error {
	return r.observer.call(ctx, "update_container", "RuntimeService/UpdateContainerResources", func(ctx context.Context) error {
		return r.Runtime.UpdateContainer(ctx, id, resources)
	})
}
