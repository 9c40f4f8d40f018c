// Package footprint names and removes what a node puts on its machine, whichever runtime it has.
package footprint

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
)

// Name is that of the bridge, nftables table and cgroup of the node in a folder, given by its real path.
func Name(dir string) string { return fmt.Sprintf("pinnace%.4x", sha256.Sum256([]byte(dir))) }

// RealPath gives every spelling of a folder that exists the same path.
func RealPath(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
