// Package nodedir lets a node's folder stand in for the kubelet's. Drivers have that path built in, and Pinnace must
// not touch the one on the host, where a real kubelet may live.
package nodedir

import (
	"path/filepath"
)

// Kubelet is the folder that drivers expect.
const Kubelet = "/var/lib/kubelet"

// Dir is a node's folder.
type Dir string

// Join returns a path in the folder.
func (d Dir) Join(parts ...string) string { return filepath.Join(string(d), filepath.Join(parts...)) }

// Resolve returns where a path that a pod or a plugin names is on the host.
func (d Dir) Resolve(path string) string {
	if _, own := below(string(d), path); own {
		return path
	}
	if rest, aliased := below(Kubelet, path); aliased {
		return d.Join(rest)
	}
	return path
}

// Alias is the reverse of Resolve.
func (d Dir) Alias(path string) string {
	if rest, own := below(string(d), path); own {
		return filepath.Join(Kubelet, rest)
	}
	return path
}

func below(dir, path string) (rest string, found bool) {
	rest, err := filepath.Rel(dir, path)
	return rest, err == nil && filepath.IsLocal(rest)
}
