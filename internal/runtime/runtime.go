// Package runtime is what the node agent asks of a container runtime. It has the shape of CRI, in plain structs.
package runtime

import (
	"context"
	"errors"
	"time"
)

// ErrNotFound is wrapped by errors about a sandbox, container or image that does not exist.
var ErrNotFound = errors.New("not found")

// A Runtime runs pods. Its methods may be called concurrently, but the caller orders the calls for any one sandbox
// (Exec, and StopContainer on different containers, excepted). Returned values must not be changed.
type Runtime interface {
	Sandboxes
	Containers
	Images
	Meters

	// Name is the scheme of container IDs in pod status; Version follows it in the node's status.
	Name() string
	Version() string
	// Watch registers the one function that is called after a container exits or a sandbox dies; containerID is
	// empty for a sandbox. By then the list methods show the change. It must not block. Changes from before the
	// call are not replayed, so list after watching.
	Watch(changed func(sandbox Sandbox, containerID string))
	// Close lets go of the runtime and leaves pods running.
	Close() error
}

// Sandboxes hold what a pod's containers share: namespaces, an address and a cgroup.
type Sandboxes interface {
	// RunSandbox returns a ready sandbox, or leaves nothing behind.
	RunSandbox(ctx context.Context, config SandboxConfig) (Sandbox, error)
	// UpdateSandbox changes the limits of the pod's cgroup.
	UpdateSandbox(ctx context.Context, id string, resources Resources) error
	// StopSandbox kills the containers that still run and releases the address. Their statuses stay. It succeeds
	// if the sandbox is already stopped or gone.
	StopSandbox(ctx context.Context, id string) error
	// RemoveSandbox stops the sandbox and forgets it and its containers. It succeeds if the sandbox is gone.
	RemoveSandbox(ctx context.Context, id string) error
	// ListSandboxes includes those that an earlier process started, oldest first.
	ListSandboxes(ctx context.Context) ([]Sandbox, error)
}

// Containers run in sandboxes. A container runs once; a restart is a new container with a higher attempt.
type Containers interface {
	// StartContainer creates and starts a container from an image that is present. If it fails with a *StartError
	// the container exists, as exited with ReasonStartError and code 128; after any other error it does not.
	StartContainer(ctx context.Context, sandboxID string, config ContainerConfig) (Container, error)
	// StopContainer sends the image's stop signal, then SIGKILL after the grace period, and returns once the
	// container has exited. Cancelling ctx abandons the wait without the kill. It succeeds if the container has
	// already exited or is gone.
	StopContainer(ctx context.Context, id string, grace time.Duration) error
	// RemoveContainer kills the container if need be and forgets it. Its log files are the caller's to remove.
	// It succeeds if the container is gone.
	RemoveContainer(ctx context.Context, id string) error
	// UpdateContainer changes the limits of a running container.
	UpdateContainer(ctx context.Context, id string, resources Resources) error
	// ListContainers returns a sandbox's containers, oldest first. It is cheap.
	ListContainers(ctx context.Context, sandboxID string) ([]Container, error)
	// Exec runs a command in a running container and waits for it. A non-zero exit is no error. When ctx ends the
	// command is killed, and the error wraps ctx.Err().
	Exec(ctx context.Context, id string, command []string) (ExecResult, error)
}

// Images are named as in a pod's spec ("nginx", "example.com/app:1", "app@sha256:…") or by ID.
type Images interface {
	// ImageStatus wraps ErrNotFound if the image is absent, and ErrInvalidImageName if it cannot exist.
	ImageStatus(ctx context.Context, name string) (Image, error)
	PullImage(ctx context.Context, name string, options PullOptions) (Image, error)
	ListImages(ctx context.Context) ([]Image, error)
	// RemoveImage removes a name, and the image with its last name. Containers that use it keep running.
	RemoveImage(ctx context.Context, name string) error
}
