// Package protocol checks how the API behaves on the wire, whatever the kind. The expected answers are those of
// Kubernetes 1.32.
package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

const (
	configMaps  = "/api/v1/namespaces/default/configmaps"
	pods        = "/api/v1/namespaces/default/pods"
	deployments = "/apis/apps/v1/namespaces/default/deployments"

	asMerge     = "Content-Type: application/merge-patch+json"
	asStrategic = "Content-Type: application/strategic-merge-patch+json"
	asJSONPatch = "Content-Type: application/json-patch+json"
	asApply     = "Content-Type: application/apply-patch+yaml"
	asYAML      = "Content-Type: application/yaml"
)

type api struct {
	*clustertest.Cluster
	t    *testing.T
	http *http.Client
}

// start gives a parallel test a cluster in which, unless the config says otherwise, only the test writes.
func start(t *testing.T, config cluster.Config) *api {
	t.Parallel()
	if config.Controllers == nil {
		config.Controllers = []string{"serviceaccount-controller"}
	}
	a := &api{Cluster: clustertest.Start(t, config), t: t}
	return a.with(a.RESTConfig())
}

func (a *api) with(config *rest.Config) *api {
	config.UserAgent = "test/1"
	return &api{Cluster: a.Cluster, t: a.t, http: must(rest.HTTPClientFor(config))(a.t)}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// open sends "METHOD path". Headers are written as "Name: value".
func (a *api) open(request, body string, headers ...string) *http.Response {
	a.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := must(http.NewRequestWithContext(a.t.Context(), method, a.URL()+path, strings.NewReader(body)))(a.t)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	response := must(a.http.Do(r))(a.t)
	a.t.Cleanup(func() { response.Body.Close() })
	return response
}

type answer struct {
	t       *testing.T
	request string
	header  http.Header
	body    []byte
}

// call is open that reads the answer, which must have the given code.
func (a *api) call(code int, request, body string, headers ...string) answer {
	a.t.Helper()
	response := a.open(request, body, headers...)
	got := answer{t: a.t, request: request, header: response.Header, body: must(io.ReadAll(response.Body))(a.t)}
	if response.StatusCode != code {
		a.t.Fatalf("%s: got %d, want %d: %.500s", request, response.StatusCode, code, got.body)
	}
	return got
}

// at returns the value at a path such as "items.0.metadata.name", or "" if there is none. "#" is a list's length.
func (a answer) at(path string) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(a.body))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		a.t.Fatalf("%s: %v in %.200s", a.request, err, a.body)
	}
	for step := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		fields, _ := value.(map[string]any)
		if index, err := strconv.Atoi(step); err == nil && index < len(list) {
			value = list[index]
		} else if value = fields[step]; step == "#" {
			value = len(list)
		}
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// has checks pairs of a path and its value.
func (a answer) has(pairs ...string) answer {
	a.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := a.at(pairs[i]); got != pairs[i+1] {
			a.t.Errorf("%s: %s is %q, want %q", a.request, pairs[i], got, pairs[i+1])
		}
	}
	return a
}

func (a answer) says(text string) answer {
	a.t.Helper()
	if said := strings.ReplaceAll(string(a.body), `\"`, `"`); !strings.Contains(said, text) {
		a.t.Errorf("%s: %q is not in %.600s", a.request, text, said)
	}
	return a
}

func (a answer) version() string { return a.at("metadata.resourceVersion") }

// configMap returns a ConfigMap as JSON. Further metadata starts with a comma.
func configMap(name, metadata, value string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q%s},"data":{"key":%q}}`, name, metadata, value)
}

func pod(name, spec string) string {
	return fmt.Sprintf(`{"metadata":{"name":%q,"labels":{"app":"web"}},"spec":{"containers":[{"name":"c","image":"i"}]%s}}`, name, spec)
}

func deployment(spec string) string {
	return `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"d"},"spec":{"selector":{"matchLabels":{"a":"b"}},` +
		`"template":{"metadata":{"labels":{"a":"b"}},"spec":{"containers":[{"name":"c","image":"i"}]}}` + spec + `}}`
}
