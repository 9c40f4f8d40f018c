//go:build !linux

package disk

import (
	"context"
	"errors"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// SpaceOf fails, as only Linux has real nodes.
func SpaceOf(string) (Space, error) { return Space{}, errors.ErrUnsupported }

// UsageOf finds nothing, as only Linux has real nodes.
func UsageOf(context.Context, string) runtime.DiskUsage { return runtime.DiskUsage{} }
