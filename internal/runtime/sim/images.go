package sim

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// image needs the lock.
func (r *Runtime) image(name string) (runtime.Image, error) {
	for _, image := range r.images {
		if image.Tags[0] == name {
			return image, nil
		}
	}
	return runtime.Image{}, fmt.Errorf("image %s: %w", name, runtime.ErrNotFound)
}

// keepImage needs the lock.
func (r *Runtime) keepImage(name string) runtime.Image {
	image, err := r.image(name)
	if err != nil {
		image = runtime.Image{ID: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(name))), Tags: []string{name}}
		r.images = append(r.images, image)
	}
	return image
}

func (r *Runtime) ImageStatus(_ context.Context, name string) (runtime.Image, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.image(name)
}

// PullImage finds every name, at once.
func (r *Runtime) PullImage(_ context.Context, name string, _ runtime.PullOptions) (runtime.Image, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keepImage(name), nil
}

func (r *Runtime) ListImages(context.Context) ([]runtime.Image, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.images), nil
}

func (r *Runtime) RemoveImage(_ context.Context, name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.images = slices.DeleteFunc(r.images, func(image runtime.Image) bool { return image.Tags[0] == name })
	return nil
}
