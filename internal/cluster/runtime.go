package cluster

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cri"
	"github.com/pinnace-k8s/pinnace/internal/runtime/oci"
)

// openRuntime opens what runs this machine's pods.
func (c *Cluster) openRuntime(ctx context.Context) (oci.Runtime, error) {
	if c.config.Dir == "" {
		return nil, errors.New("real containers need a data folder")
	}
	if err := c.config.Rootless.Refusal; err != nil {
		return nil, err
	}
	// Warnings from the opening are for whoever starts the cluster. Later ones have only the log.
	var mu sync.Mutex
	tell := c.note
	runtime, err := c.chosenRuntime(ctx, func(message string) {
		mu.Lock()
		defer mu.Unlock()
		tell(message)
	})
	mu.Lock()
	tell = func(message string) { c.log.Warn(message) }
	mu.Unlock()
	if err != nil {
		return nil, err
	}
	c.noteRootless()
	c.onClose(func() error {
		sandboxes, err := runtime.ListSandboxes(context.Background())
		if err = errors.Join(err, runtime.Close()); c.nodes.tearDown || err == nil && len(sandboxes) == 0 {
			err = errors.Join(err, TearDownNode(c.config.Dir))
		}
		return err
	})
	return runtime, nil
}

func (c *Cluster) chosenRuntime(ctx context.Context, warn func(string)) (oci.Runtime, error) {
	dir, stated := c.config.Dir.Node(), c.config.Settings.Stated("containerRuntimeEndpoint")
	if c.config.Runtime == RuntimeCRI {
		config := cri.Config{Dir: dir, PodRange: c.config.ClusterCIDR, Placement: c.nodes.placement, Warn: warn}
		if stated {
			config.Endpoint = c.config.Settings.ContainerRuntimeEndpoint
		}
		return cri.Open(ctx, config)
	}
	if stated {
		warn("the container runtime endpoint has no effect without --runtime cri")
	}
	if err := cri.Unbind(dir); err != nil {
		return nil, err
	}
	return oci.Open(oci.Config{
		Dir: dir, PodRange: c.config.ClusterCIDR, Placement: c.nodes.placement, Registries: c.registries, Warn: warn,
		Version: strings.TrimPrefix(c.release.Info().GitVersion, "v"),
	})
}

// TearDownNode stops what runs of a folder's node, under either runtime. No server may be using the folder.
func TearDownNode(dir datadir.Dir) error {
	if err := cri.Teardown(dir.Node()); err != nil {
		return err
	}
	return oci.Teardown(dir.Node())
}
