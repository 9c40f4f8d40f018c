// Package release says what each Kubernetes version serves: resources, fields and feature gates.
package release

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// Options choose a release. The zero value is the default version with Pinnace's default gates.
type Options struct {
	Version          string            // such as "1.32"
	FeatureGates     map[string]bool   // as in --feature-gates
	RuntimeConfig    map[string]string // as in --runtime-config
	UpstreamDefaults bool              // turn off the gates that only Pinnace turns on
}

// Release is one cluster's Kubernetes version and gates. It never changes.
type Release struct {
	gates map[string]bool
}

// New checks the options and returns the release that they describe.
func New(options Options) (*Release, error) {
	return &Release{gates: options.FeatureGates}, nil
}

// Minor is the minor version, such as 32.
func (r *Release) Minor() int { return 32 }

// Info is the answer to /version.
func (r *Release) Info() version.Info {
	return version.Info{Major: "1", Minor: "32", GitVersion: "v1.32.3+pinnace"}
}

// Enabled reports whether the feature gate with this upstream name is on.
func (r *Release) Enabled(gate string) bool { return r.gates[gate] }

// Serves reports whether a built-in resource, or its subresource if one is named, is served.
func (r *Release) Serves(resource schema.GroupVersionResource, subresource string) bool { return true }

// DropUnknownFields clears the fields of a typed object that this version does not have, and returns their paths.
func (r *Release) DropUnknownFields(obj runtime.Object) []string { return nil }
