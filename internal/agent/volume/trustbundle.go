package volume

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// addTrustAnchors writes the certificates of all chosen ClusterTrustBundles into one file, each once.
func (p *projector) addTrustAnchors(ctx context.Context, source *corev1.ClusterTrustBundleProjection) error {
	bundles, err := client.ClusterTrustBundles.On(p.set.client).List(ctx, "")
	if err != nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(source.LabelSelector) // nil chooses none
	if err != nil {
		return err
	}
	var anchors []string
	for _, bundle := range bundles {
		bySigner := source.SignerName != nil && *source.SignerName == bundle.Spec.SignerName && selector.Matches(labels.Set(bundle.Labels))
		if !bySigner && ptr.Deref(source.Name, "") != bundle.Name {
			continue
		}
		for block, rest := pem.Decode([]byte(bundle.Spec.TrustBundle)); block != nil; block, rest = pem.Decode(rest) {
			anchors = append(anchors, string(pem.EncodeToMemory(block)))
		}
	}
	if len(anchors) == 0 && !ptr.Deref(source.Optional, false) {
		if source.Name != nil {
			return fmt.Errorf("clustertrustbundle %q not found", *source.Name)
		}
		return errors.New("combination of signerName and labelSelector matched zero ClusterTrustBundles")
	}
	slices.Sort(anchors)
	return p.add(source.Path, []byte(strings.Join(slices.Compact(anchors), "")), nil)
}
