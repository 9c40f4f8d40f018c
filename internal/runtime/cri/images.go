package cri

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	imagesv1 "github.com/containerd/containerd/api/services/images/v1"
	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/image"
)

func imageOf(found *criv1.Image) runtime.Image {
	described := runtime.Image{ID: found.Id, Tags: found.RepoTags, Digests: found.RepoDigests, SizeBytes: int64(found.Size), User: found.Username}
	if found.Uid != nil {
		described.User = strconv.FormatInt(found.Uid.Value, 10)
	}
	return described
}

// ImageStatus implements runtime.Images.
func (c *Client) ImageStatus(ctx context.Context, name string) (runtime.Image, error) {
	if _, err := image.ParseName(name); err != nil {
		return runtime.Image{}, err
	}
	answer, err := c.images.ImageStatus(ctx, &criv1.ImageStatusRequest{Image: &criv1.ImageSpec{Image: name}})
	if err != nil {
		return runtime.Image{}, err
	}
	if answer.Image == nil {
		return runtime.Image{}, fmt.Errorf("image %q %w", name, runtime.ErrNotFound)
	}
	return imageOf(answer.Image), nil
}

// PullImage implements runtime.Images. CRI tells of no progress.
func (c *Client) PullImage(ctx context.Context, name string, options runtime.PullOptions) (runtime.Image, error) {
	var logins []*criv1.AuthConfig
	for _, login := range options.Credentials {
		logins = append(logins, &criv1.AuthConfig{
			Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
		})
	}
	if len(logins) == 0 {
		logins = append(logins, nil)
	}
	var failure error
	for _, login := range logins {
		pulled, err := c.images.PullImage(ctx, &criv1.PullImageRequest{Image: &criv1.ImageSpec{Image: name}, Auth: login})
		if err == nil {
			return c.notePull(ctx, name, pulled.ImageRef)
		}
		failure = errors.Join(failure, err)
	}
	return runtime.Image{}, failure
}

// pulledName is a name under which an image was pulled. An empty one stands for any.
type pulledName struct{ id, name string }

func (c *Client) notePull(ctx context.Context, name, ref string) (runtime.Image, error) {
	found, err := c.ImageStatus(ctx, ref)
	if parsed, invalid := image.ParseName(name); err == nil && invalid == nil {
		c.pulled.Store(pulledName{found.ID, parsed.String()}, true)
		c.pulled.Store(pulledName{id: found.ID}, true)
	}
	return found, err
}

// pulledAll reports whether this process has pulled the image, under each of its tags.
func (c *Client) pulledAll(found runtime.Image) bool {
	return !slices.ContainsFunc(append([]string{""}, found.Tags...), func(name string) bool {
		_, pulled := c.pulled.Load(pulledName{found.ID, name})
		return !pulled
	})
}

// ListImages implements runtime.Images.
func (c *Client) ListImages(ctx context.Context) ([]runtime.Image, error) {
	answer, err := c.images.ListImages(ctx, &criv1.ListImagesRequest{})
	var images []runtime.Image
	for _, found := range answer.GetImages() {
		described := imageOf(found)
		described.Pulled = !found.Pinned && c.pulledAll(described)
		images = append(images, described)
	}
	return images, err
}

// RemoveImage implements runtime.Images.
func (c *Client) RemoveImage(ctx context.Context, name string) error {
	found, err := c.ImageStatus(ctx, name)
	if err != nil {
		return err
	}
	parsed, _ := image.ParseName(name)
	if tag := parsed.String(); len(found.Tags) > 1 && slices.Contains(found.Tags, tag) {
		// CRI would take all of the image's names.
		if _, err := imagesv1.NewImagesClient(c.conn).Delete(native(ctx), &imagesv1.DeleteImageRequest{Name: tag}); err != nil {
			return err
		}
		return c.awaitImage(ctx, tag, "")
	}
	_, err = c.images.RemoveImage(ctx, &criv1.RemoveImageRequest{Image: &criv1.ImageSpec{Image: found.ID}})
	return err
}

// awaitImage waits until CRI knows a name as that of the given image, or of none if id is empty.
func (c *Client) awaitImage(ctx context.Context, name, id string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := await(ctx, func() (bool, error) {
		answer, err := c.images.ImageStatus(ctx, &criv1.ImageStatusRequest{Image: &criv1.ImageSpec{Image: name}})
		return answer.GetImage().GetId() == id, err
	})
	if err != nil {
		return fmt.Errorf("containerd has not taken up the change of %s: %w; its log says why", name, err)
	}
	return nil
}
