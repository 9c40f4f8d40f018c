// Package release says what each Kubernetes version serves: resources, fields and feature gates.
package release

//go:generate go run -C ../../tools/schemagen . -root ../.. 1.32.3

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"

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

// minorVersion holds the facts about one Kubernetes version.
type minorVersion struct {
	minor, patch int
	gates        []Gate   // sorted by name
	graduated    []string // gates that are gone, and whose behaviour is always on
	extraGates   []string // on in Pinnace, off upstream
	earlyGates   []Gate   // of later versions; Pinnace takes them already, and does not list them
	// resources lists what each group version can serve. Only GA versions are served unasked.
	resources map[string][]string
	// extraAPIs are the group versions that Pinnace also serves unasked, each while its gate is on.
	extraAPIs map[string]string
	// gatedRoutes gives the gate that a resource.group or resource.group/subresource needs.
	gatedRoutes map[string]string
	// laterFields lists, by Go type, the JSON fields that only later versions have.
	laterFields map[string][]string
}

// versions lists what Pinnace can serve. The first is the default.
var versions = []*minorVersion{&kubernetes132}

func (v *minorVersion) String() string { return "1." + strconv.Itoa(v.minor) }

// Release is one cluster's Kubernetes version and gates. It never changes.
type Release struct {
	version *minorVersion
	enabled map[string]bool
	served  map[schema.GroupVersionResource]bool
	sweeps  sync.Map // reflect.Type to *sweep, made on first use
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
	return r, nil
}

// findVersion accepts 1.32, v1.32 and 1.32.3.
func findVersion(name string) (*minorVersion, error) {
	if name == "" {
		return versions[0], nil
	}
	var known []string
	for _, v := range versions {
		if plain := strings.TrimPrefix(name, "v"); plain == v.String() || plain == fmt.Sprintf("%s.%d", v, v.patch) {
			return v, nil
		}
		known = append(known, v.String())
	}
	return nil, fmt.Errorf("Kubernetes version %q is not supported: use %s", name, strings.Join(known, " or "))
}

// Minor is the minor version, such as 32.
func (r *Release) Minor() int { return r.version.minor }

// Info is the answer to /version.
func (r *Release) Info() version.Info {
	return version.Info{
		Major:      "1",
		Minor:      strconv.Itoa(r.version.minor),
		GitVersion: fmt.Sprintf("v%s.%d+pinnace", r.version, r.version.patch),
		GoVersion:  runtime.Version(),
		Compiler:   runtime.Compiler,
		Platform:   runtime.GOOS + "/" + runtime.GOARCH,
	}
}
