// Package builtin lists every kind that Pinnace has built in.
package builtin

import (
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/core"
)

// Kinds returns the kinds of all releases. Within a group, the preferred version comes first.
func Kinds() []*kinds.Kind {
	return slices.Concat(
		core.Kinds(),
	)
}
