package main

import (
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cri"
	"github.com/pinnace-k8s/pinnace/internal/runtime/image"
)

const endpointFlag = "container-runtime-endpoint"

// An imageStore is where a node's runtime keeps its images.
type imageStore interface {
	Load(ctx context.Context, r io.Reader, options image.LoadOptions) ([]image.Image, error)
	List() ([]image.Image, error)
	Remove(name string) error
}

// openImages chooses containerd if the flag names one, or if the node last ran on one. The connection ends with the
// process.
func openImages(cmd *cobra.Command, dir datadir.Dir) (imageStore, error) {
	binding, err := cri.ReadBinding(dir.Node())
	if err != nil {
		return nil, err
	}
	endpoint := cmp.Or(cmd.Flag(endpointFlag).Value.String(), binding.Endpoint)
	if endpoint == "" {
		if err := visitNode(dir); err != nil && cmd.Name() == "load" { // The others can at least find the store empty.
			return nil, err
		}
		return image.NewStore(dir.Node()), nil
	}
	client, err := cri.Connect(cmd.Context(), endpoint)
	return containerdImages{cmd.Context(), client, dir}, err
}

type containerdImages struct {
	ctx    context.Context
	client *cri.Client
	dir    datadir.Dir
}

func (c containerdImages) Load(ctx context.Context, r io.Reader, options image.LoadOptions) ([]image.Image, error) {
	return c.client.Load(ctx, r, options, string(c.dir))
}

func (c containerdImages) List() (images []image.Image, err error) {
	listed, err := c.client.ListImages(c.ctx)
	for _, one := range listed {
		images = append(images, image.Image{Image: one})
	}
	return images, err
}

func (c containerdImages) Remove(name string) error { return c.client.RemoveImage(c.ctx, name) }
