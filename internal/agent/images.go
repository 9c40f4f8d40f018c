package agent

import (
	"context"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

func (w *warden) collectImages(ctx context.Context) error {
	w.imagesMu.Lock()
	defer w.imagesMu.Unlock()
	w.noteImageFailure(w.images.Collect(ctx, time.Now()))
	return nil // The next look tries again.
}

func (w *warden) noteImageFailure(err error) {
	if err != nil {
		w.node.events.Warning(w.node.reference(), "ImageGCFailed", "%v", err)
	}
}

// wantedImages names the images of the containers that exist, and of those that pods have yet to start.
func (n *node) wantedImages(ctx context.Context) (names []string, err error) {
	pods, err := client.Pods.On(n.client).Lookup(ctx, client.PodsByNode, n.name)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		for _, m := range lifecycle.Members(pod) {
			if !podlife.Finished(pod) {
				names = append(names, m.Image)
			}
		}
	}
	sandboxes, err := n.runtime.ListSandboxes(ctx)
	for _, sandbox := range sandboxes {
		containers, _ := n.runtime.ListContainers(ctx, sandbox.ID) // A sandbox that has gone meanwhile needs no image.
		for _, c := range containers {
			names = append(names, c.ImageRef)
		}
	}
	return names, err
}
