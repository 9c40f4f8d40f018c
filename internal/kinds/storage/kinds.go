// Package storage holds the kinds of storage.k8s.io.
package storage

import "github.com/pinnace-k8s/pinnace/internal/kinds"

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{
		csiDriver, csiNode, storageCapacity, storageClass, volumeAttachment, stableAttributesClass, attributesClass, alphaAttributesClass,
	}
}
