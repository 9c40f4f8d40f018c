//go:build !linux

package oci

import (
	"fmt"
	"runtime"
)

// Open fails, and says why.
func Open(Config) (Runtime, error) {
	_, err := FindRunc()
	return nil, err
}

// FindRunc fails, and says why.
func FindRunc() (string, error) {
	return "", fmt.Errorf("containers need Linux, and this is %s: run Pinnace in a Linux virtual machine, or use --sim-nodes", runtime.GOOS)
}

// Teardown has nothing to do.
func Teardown(string) error { return nil }
