// Package core holds the kinds of the core API group.
package core

import "github.com/pinnace-k8s/pinnace/internal/kinds"

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{
		binding,
		componentStatus,
		configMap,
		endpoints,
		Event,
		limitRange,
		namespace,
		node,
		persistentVolume,
		persistentVolumeClaim,
		pod,
		podTemplate,
		replicationController,
		resourceQuota,
		secret,
		service,
		serviceAccount,
	}
}
