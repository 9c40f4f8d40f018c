package plugins

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// Images below the first size are not worth a detour, and the second, for each container, earns the full score.
const (
	smallImageBytes = 23 << 20
	largeImageBytes = 1000 << 20
)

// imageLocality prefers nodes that have the pod's images.
type imageLocality struct{ Env }

func (p imageLocality) Score(_ context.Context, pod *scheduling.Pod, nodes []*scheduling.Node, scores []int64) error {
	var full int64
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for c := range containers {
			full += largeImageBytes
			sizes := p.View.ImageSizes(withTag(containers[c].Image))
			// An image that few nodes have counts for less, or those few would draw all its pods.
			share := float64(len(sizes)) / float64(len(p.View.Nodes()))
			for i := 0; i < len(nodes) && len(sizes) > 0; i++ {
				scores[i] += int64(float64(sizes[nodes[i]]) * share)
			}
		}
	}
	for i, bytes := range scores {
		scores[i] = scheduling.MaxScore * max(min(bytes, full)-smallImageBytes, 0) / (full - smallImageBytes)
	}
	return nil
}

func withTag(image string) string {
	if strings.LastIndex(image, ":") > strings.LastIndex(image, "/") {
		return image
	}
	return image + ":latest"
}
