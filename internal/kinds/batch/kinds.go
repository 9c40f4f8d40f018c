// Package batch holds the kinds of the batch API group.
package batch

import "github.com/pinnace-k8s/pinnace/internal/kinds"

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{cronJob, job}
}
