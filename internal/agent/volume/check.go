package volume

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
	"github.com/pinnace-k8s/pinnace/internal/podrefs"
)

// rootCA is in every pod. A cluster whose controllers are off lacks it, and should still run simulated pods.
const rootCA = "kube-root-ca.crt"

// CheckSources fails as Sync would for a ConfigMap, a Secret or a key that is missing. It makes no files.
func CheckSources(ctx context.Context, sources podenv.Sources) error {
	var failures []error
	for _, v := range sources.Pod.Spec.Volumes {
		projections, _ := podrefs.Projections(v)
		for _, source := range projections {
			if source.Secret == nil && (source.ConfigMap == nil || source.ConfigMap.Name == rootCA) || !podrefs.UsesVolume(sources.Pod, v.Name) {
				continue
			}
			if err := (&projector{sources: sources, files: map[string]file{}}).project(ctx, source); err != nil {
				failures = append(failures, setUpFailure(v, err))
			}
		}
	}
	return errors.Join(failures...)
}

func setUpFailure(v corev1.Volume, err error) error {
	return fmt.Errorf("MountVolume.SetUp failed for volume %q : %w", v.Name, err)
}
