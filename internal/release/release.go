// Package release says what each Kubernetes version serves: resources, fields and feature gates.
//
// To ask about a version, make its Release, which is cheap: New(Options{Version: "1.33"}) for Pinnace's defaults, with
// UpstreamDefaults for those of Kubernetes. Versions lists the names. Resources and Serves say what is served, Has what
// could be, Gates and Enabled what the gates are, and DropUnknownFields what an object would lose.
package release

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"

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
	version *minorVersion
	enabled map[string]bool
	served  map[schema.GroupVersionResource]bool
	unknown sweeper // of the fields that the version lacks
	unused  sweeper // of those whose gate is off, or has no effect
}

// New checks the options and returns the release that they describe.
func New(options Options) (*Release, error) {
	v, err := findVersion(options.Version)
	if err != nil {
		return nil, err
	}
	r := &Release{version: v}
	if err := errors.Join(r.setGates(options), r.setResources(options)); err != nil {
		return nil, err
	}
	r.unknown.judge, r.unused.judge = r.judgeUnknown(), r.judgeUnused
	return r, nil
}

// Minor is the minor version, such as 32.
func (r *Release) Minor() int { return r.version.minor }

// AtLeast reports whether the version is 1.minor or a later one. Where a gate stands for the difference, ask Enabled.
func (r *Release) AtLeast(minor int) bool { return r.version.minor >= minor }

// Within reports whether the version is in a range of minor versions such as 32-33, which may be open at either end.
func (r *Release) Within(minors string) bool { return r.version.within(minors) }

// String names the version, as in "1.32".
func (r *Release) String() string { return r.version.String() }

// Info is the answer to /version.
func (r *Release) Info() version.Info {
	info := version.Info{
		Major:      "1",
		Minor:      strconv.Itoa(r.version.minor),
		GitVersion: fmt.Sprintf("v%s.%d+pinnace", r.version, r.version.patch),
		GoVersion:  runtime.Version(),
		Compiler:   runtime.Compiler,
		Platform:   runtime.GOOS + "/" + runtime.GOARCH,
	}
	if r.AtLeast(33) {
		info.EmulationMajor, info.EmulationMinor = info.Major, info.Minor
		info.MinCompatibilityMajor, info.MinCompatibilityMinor = info.Major, strconv.Itoa(r.version.minor-1)
	}
	return info
}
