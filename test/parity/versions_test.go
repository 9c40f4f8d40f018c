package parity

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/reference"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// sampleStep is how many of a set's creates and updates go by for each that is asked, without -every.
const sampleStep = 23

var every = flag.Bool("every", false, "ask the other versions every recorded question, not a sample")

// versionRecording holds the answers of a version other than the default.
type versionRecording struct {
	Surface *recording `json:"surface"`
	Added   *recording `json:"added"` // about the objects of added.yaml
	// Changed gives, for each set of the default version, the answers that differ. A null one has no answer.
	Changed map[string]*recording `json:"changed"`
}

func versionFile(name string) string { return filepath.Join("testdata", "versions", name) }

func TestOtherVersionsMatchKubernetes(t *testing.T) {
	if *record {
		recordVersion(t, os.Getenv("REFERENCE_BIN"))
		return
	}
	for _, version := range release.Versions() {
		if version == fmt.Sprint("1.", release.DefaultMinor) {
			continue
		}
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			var recorded versionRecording
			readPacked(t, versionFile(version+recordingSuffix), &recorded)
			replay := func(name string, set *recording, options release.Options) {
				t.Run(name, func(t *testing.T) {
					pinnace := clustertest.Start(t, cluster.Config{Controllers: []string{}, Release: options})
					compare(t, sample(set), connect(t, pinnace.RESTConfig()).comparingWarnings())
				})
			}
			replay("surface", recorded.Surface, release.Options{Version: version})
			replay("added", recorded.Added, withOptionalAPIs(t, version))
			for _, file := range testdata(t, recordingSuffix) {
				replay(setName(file), readRecording(t, file).with(recorded.Changed[setName(file)]), withOptionalAPIs(t, version))
			}
		})
	}
}

func (s *server) comparingWarnings() *server {
	s.comparesWarnings = true
	return s
}

func sample(set *recording) *recording {
	asked := 0
	set.Cases = slices.DeleteFunc(set.Cases, func(c *request) bool {
		asked++
		return !*every && c.Object != nil && len(c.Path) > 0 && asked%sampleStep != 0
	})
	return set
}

// withOptionalAPIs also turns on those versions of resource.k8s.io that are off by default.
func withOptionalAPIs(t *testing.T, version string) release.Options {
	options := release.Options{Version: version, RuntimeConfig: map[string]string{}}
	everything, err := release.New(release.Options{Version: version, RuntimeConfig: map[string]string{"api/all": "true"}})
	check(t, err)
	for _, resource := range everything.Resources() {
		if resource.Group == "resource.k8s.io" && resource.Resource != "devicetaintrules" {
			options.RuntimeConfig[resource.GroupVersion().String()+"/"+resource.Resource] = "true"
		}
	}
	return options
}

func (c *request) question() string { return text([]any{c.Verb, c.Object, c.Path, c.Value}) }

// with gives a set the answers of another version. What that version serves is the business of its surface.
func (r *recording) with(changed *recording) *recording {
	answers := map[string]answer{}
	for _, c := range changed.Cases {
		answers[c.question()] = c.Want
	}
	r.Version = changed.Version
	r.Cases = slices.DeleteFunc(r.Cases, func(c *request) bool {
		if want, differs := answers[c.question()]; differs {
			c.Want = want
		}
		return c.Want == nil || c.Verb == "discover"
	})
	return r
}

func recordVersion(t *testing.T, bin string) {
	output, err := exec.Command(filepath.Join(bin, "kube-apiserver"), "--version").Output()
	if err != nil {
		t.Fatalf("-record needs real Kubernetes: set REFERENCE_BIN to a folder with etcd and kube-apiserver: %v", err)
	}
	r, err := release.New(release.Options{Version: strings.TrimSpace(strings.TrimPrefix(string(output), "Kubernetes "))})
	check(t, err)
	if r.Minor() == release.DefaultMinor {
		t.Skip("the programs are those of the default version")
	}
	recorded := versionRecording{Changed: map[string]*recording{}}
	if _, err := os.Stat(versionFile(r.String() + recordingSuffix)); err == nil { // so that -run can narrow it to one set
		readPacked(t, versionFile(r.String()+recordingSuffix), &recorded)
	}
	ask := func(name string, options release.Options, do func(reference *server)) {
		t.Run(name, func(t *testing.T) { do(startVersion(t, bin, options)) })
	}
	ask("surface", release.Options{Version: r.String()}, func(reference *server) {
		recorded.Surface = planSurface(reference)
		recorded.Surface.fillFrom(reference.t, reference)
	})
	ask("added", withOptionalAPIs(t, r.String()), func(reference *server) {
		set := plan(reference, readObjects(t, versionFile("added.yaml")), defaultProbes)
		recorded.Added = set.with(set.changesIn(reference))
	})
	for _, file := range testdata(t, recordingSuffix) {
		ask(setName(file), withOptionalAPIs(t, r.String()), func(reference *server) {
			recorded.Changed[setName(file)] = readRecording(t, file).changesIn(reference)
		})
	}
	if !t.Failed() {
		writePacked(t, versionFile(r.String()+recordingSuffix), recorded)
	}
}

// changesIn returns the answers in which a server differs from the set. It has none about an object that it does not
// take as it is, nor where it fails.
func (r *recording) changesIn(reference *server) *recording {
	changed := &recording{Version: reference.get("/version")["gitVersion"].(string)}
	r.Cases = slices.DeleteFunc(r.Cases, func(c *request) bool { return c.Verb == "discover" })
	answers, refused := maps.Collect(reference.answers(r)), map[int]bool{}
	for c, got := range answers {
		if got["failed"] != nil || c.Verb == "create" && len(c.Path) == 0 && got["code"] != http.StatusCreated {
			refused[*c.Object] = true
		}
	}
	for _, c := range r.Cases {
		got := answers[c]
		if code, _ := got["code"].(int); refused[*c.Object] || code == 0 || code >= http.StatusInternalServerError {
			got = nil
		}
		if text(got) != text(c.Want) {
			changed.Cases = append(changed.Cases, &request{Verb: c.Verb, Object: c.Object, Path: c.Path, Value: c.Value, Want: got})
		}
	}
	return changed
}

// startVersion runs a real API server with the gates and the APIs that Pinnace has under the same options.
func startVersion(t *testing.T, bin string, options release.Options) *server {
	r, err := release.New(options)
	check(t, err)
	var flags, apis []string
	for _, gate := range r.Gates() {
		if r.Enabled(gate.Name) && !gate.Default {
			flags = append(flags, "--feature-gates="+gate.Name+"=true")
		}
	}
	for _, resource := range r.Resources() {
		if resource.Group == "resource.k8s.io" {
			apis = append(apis, resource.GroupVersion().String()+"=true")
		}
	}
	programs := &reference.Programs{Bin: bin, Dir: t.TempDir()}
	t.Cleanup(programs.Stop)
	config, err := programs.StartAPI(t.Context(), append(flags, "--runtime-config="+strings.Join(slices.Compact(apis), ","))...)
	check(t, err)
	return connect(t, config).comparingWarnings()
}
