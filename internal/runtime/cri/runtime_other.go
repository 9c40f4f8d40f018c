//go:build !linux

package cri

import (
	"context"
	"fmt"
	goruntime "runtime"

	"github.com/pinnace-k8s/pinnace/internal/runtime/oci"
)

// Open fails, and says why.
func Open(context.Context, Config) (oci.Runtime, error) {
	return nil, fmt.Errorf("containerd's pods need Linux, and this is %s: run Pinnace in a Linux virtual machine, or use --sim-nodes", goruntime.GOOS)
}

// Teardown has nothing to do.
func Teardown(string) error { return nil }
