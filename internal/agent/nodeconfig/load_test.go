package nodeconfig

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const heading = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

// sourcesOf writes files, of which main.yaml is the configuration and conf.d the drop-in folder.
func sourcesOf(t *testing.T, files map[string]string) Sources {
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "conf.d"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Sources{File: filepath.Join(dir, "main.yaml"), Dir: filepath.Join(dir, "conf.d")}
}

func mustLoad(t *testing.T, sources Sources) *Settings {
	t.Helper()
	s, err := Load(sources)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// The file has what a real kubelet's /configz showed for the fields that it was not given.
func TestTheDefaultsAreKubernetes(t *testing.T) {
	recorded, err := os.ReadFile("testdata/defaults-1.32.json")
	if err != nil {
		t.Fatal(err)
	}
	own, _ := json.Marshal(mustLoad(t, Sources{}).KubeletConfiguration)
	var got, want map[string]any
	if json.Unmarshal(own, &got) != nil || json.Unmarshal(recorded, &want) != nil || len(want) == 0 {
		t.Fatal("cannot compare")
	}
	for field, value := range want {
		if !reflect.DeepEqual(got[field], value) {
			t.Errorf("%s is %v, want %v", field, got[field], value)
		}
	}
}

func TestDropInsAndFlagsAreMergedInOrder(t *testing.T) {
	sources := sourcesOf(t, map[string]string{
		"main.yaml": heading + "maxPods: 1\npodsPerCore: 1\nclusterDNS: [10.0.0.1, 10.0.0.2]\nseccompDefault: true\nstaticPodPath: pods\n" +
			"featureGates: {A: true, B: true}\nauthentication: {anonymous: {enabled: true}, webhook: {cacheTTL: 0s}}\nproviderID: old",
		"conf.d/20-late.conf":  heading + "podsPerCore: 3\nseccompDefault: false\nproviderID: null",
		"conf.d/10-early.conf": heading + "maxPods: 2\npodsPerCore: 2\nclusterDNS: [10.0.0.3]\nfeatureGates: {B: false}\nauthentication: {webhook: {enabled: false}}",
		"conf.d/30-off.yaml":   "not even YAML: [",
	})
	sources.Overrides = map[string]any{"maxPods": 4}
	s := mustLoad(t, sources)
	for field, values := range map[string][2]any{
		"maxPods": {s.MaxPods, int32(4)}, "podsPerCore": {s.PodsPerCore, int32(3)}, "clusterDNS": {s.ClusterDNS, []string{"10.0.0.3"}},
		"seccompDefault": {*s.SeccompDefault, false}, "providerID": {s.ProviderID, ""},
		"featureGates":  {s.FeatureGates, map[string]bool{"A": true, "B": false}},
		"anonymous":     {*s.Authentication.Anonymous.Enabled, true},
		"webhook":       {*s.Authentication.Webhook.Enabled, false},
		"cacheTTL":      {s.Authentication.Webhook.CacheTTL.Duration, 2 * time.Minute},
		"staticPodPath": {s.StaticPodPath, filepath.Join(filepath.Dir(sources.File), "pods")},
	} {
		if !reflect.DeepEqual(values[0], values[1]) {
			t.Errorf("%s is %v, want %v", field, values[0], values[1])
		}
	}
}

func TestFilesAreReadAsPeopleSaveThem(t *testing.T) {
	plain := heading + "maxPods: 7\n"
	windows := strings.ReplaceAll(plain, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for form, text := range map[string]string{
		"CRLF": windows, "BOM": "\uFEFF" + plain, "UTF-16": wide, "markers": "# mine\n---\n" + plain + "---\n",
		"JSON": `{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "maxPods": 7}`,
	} {
		if s, err := Load(sourcesOf(t, map[string]string{"main.yaml": text})); err != nil || s.MaxPods != 7 {
			t.Errorf("%s is misread: %v", form, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                            "holds 0 objects",
		"maxPods: 3":                                                  "needs apiVersion and kind",
		"{apiVersion: v1, kind: Pod}":                                 "must hold a KubeletConfiguration",
		heading + "maxpods: 3":                                        `unknown field "maxpods"`,
		heading + "maxPods: many":                                     "maxPods of type int32",
		heading + "maxPods: -1":                                       "must not be negative",
		heading + "runOnce: true":                                     "Runonce mode has been deprecated and should not be set",
		heading + "port: 70000":                                       "between 1 and 65535",
		heading + "address: here":                                     `address "here" is no IP address`,
		heading + "clusterDNS: [dns]":                                 `"dns" is no IP address`,
		heading + "containerLogMaxSize: 10MB":                         "such as 10Mi",
		heading + "containerLogMaxFiles: 1":                           "greater than 1",
		heading + "allowedUnsafeSysctls: ['vm.*']":                    "not known to be namespaced",
		heading + "registerWithTaints: [{key: a}]":                    "the effect must be one of",
		heading + "authorization: {mode: RBAC}":                       "choose Webhook or AlwaysAllow",
		heading + "tlsCertFile: a.crt":                                "give both",
		heading + "tracing: {endpoint: 'http://a'}":                   "tracing.endpoint",
		heading + "crashLoopBackOff: {maxContainerRestartPeriod: 1h}": "between 1s and 300s",
	} {
		if _, err := Load(sourcesOf(t, map[string]string{"main.yaml": heading, "conf.d/a.conf": text})); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestOnlyWhatWouldNeedHonouringIsReported(t *testing.T) {
	s := mustLoad(t, sourcesOf(t, map[string]string{
		"main.yaml": heading + "maxPods: 5\nsyncFrequency: 0s\nmakeIPTablesUtilChains: false\nreadOnlyPort: 10255\nenableProfilingHandler: true",
	}))
	if got := s.Ignored(); !slices.Equal(got, []string{"enableProfilingHandler", "readOnlyPort"}) {
		t.Errorf("got %v", got)
	}
	fields := maps.Collect(s.fields())
	for _, name := range slices.AppendSeq(slices.Clone(honoured), maps.Keys(inherent)) {
		if !fields[name].IsValid() {
			t.Errorf("%s is no field", name)
		}
	}
}
