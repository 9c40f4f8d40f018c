// Package apps holds the kinds of the apps API group.
package apps

import "github.com/pinnace-k8s/pinnace/internal/kinds"

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{controllerRevision, daemonSet, deployment, replicaSet, statefulSet}
}
