package cri

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime/footprint"
)

// teardownGrace is how many seconds containers get between their stop signal and SIGKILL.
const teardownGrace = 3

// Teardown takes the pods of a node's folder out of containerd, and leaves no mount, link, rule or cgroup of theirs.
// No runtime may be open on the folder. It may be repeated.
func Teardown(dir string) error {
	binding, err := ReadBinding(dir)
	if err != nil || !binding.Active {
		return err
	}
	ctx := context.Background()
	n, err := newNode(ctx, Config{Dir: dir, Endpoint: binding.Endpoint})
	if err != nil {
		return fmt.Errorf("cannot stop the node's pods: %w. If that containerd is gone for good, delete %s", err, bindingPath(dir))
	}
	defer n.Close()
	sandboxes, containers, err := n.inventory(ctx)
	if err != nil {
		return err
	}
	var stops sync.WaitGroup
	for _, c := range containers {
		stops.Go(func() { // What this fails to stop is killed next.
			_, _ = n.pods.StopContainer(ctx, &criv1.StopContainerRequest{ContainerId: c.Id, Timeout: teardownGrace})
		})
	}
	stops.Wait()
	failures := make([]error, len(sandboxes))
	for i, s := range sandboxes {
		stops.Go(func() {
			_, failures[i] = n.pods.RemovePodSandbox(ctx, &criv1.RemovePodSandboxRequest{PodSandboxId: s.Id})
		})
	}
	stops.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	if err := n.sweep(); err != nil {
		return err
	}
	return Binding{Endpoint: binding.Endpoint}.write(dir)
}

// sweep removes what belongs to the node as a whole.
func (n *node) sweep() error {
	return errors.Join(n.cgroup().Remove(), n.network.Remove(), footprint.UnmountBelow(n.config.Dir),
		os.RemoveAll(filepath.Join(n.config.Dir, stateDir, addressesDir)))
}
