//go:build !linux

package oci

import (
	"fmt"
	goruntime "runtime"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// Open fails, and says why.
func Open(Config) (runtime.Runtime, error) {
	return nil, fmt.Errorf("containers need Linux, and this is %s: run Pinnace in a Linux virtual machine, or use --sim-nodes", goruntime.GOOS)
}

// Teardown has nothing to do.
func Teardown(string) error { return nil }
