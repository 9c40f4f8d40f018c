package api

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

var recordCustom = flag.String("record-custom-resources", "", "the kubeconfig of a fresh real cluster, whose answers replace the recorded ones")

// customStep is one request of testdata/customresources.yaml.
type customStep struct {
	Name, Send, Until string
	Body              any
	Pick              []string
}

type customAnswer struct {
	Code     int      `json:"code"`
	Warnings []string `json:"warnings,omitempty"`
	Body     any      `json:"body,omitempty"`
}

func TestCustomResourcesAnswerAsKubernetesDoes(t *testing.T) {
	t.Parallel()
	replaySteps(t, "customresources", cluster.Config{}, *recordCustom)
}

// replaySteps sends testdata/NAME.yaml to a new cluster, and expects the answers in NAME.json. Given the kubeconfig
// of a real cluster, it records that one's answers instead.
func replaySteps(t *testing.T, name string, options cluster.Config, recordFrom string) {
	answersFile := "testdata/" + name + ".json"
	var steps []customStep
	readYAML(t, "testdata/"+name+".yaml", &steps)
	answers := map[string]customAnswer{}
	if recordFrom != "" {
		config, err := clientcmd.BuildConfigFromFlags("", recordFrom)
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range steps {
			answers[step.Name] = step.run(t, config)
		}
		text, _ := json.MarshalIndent(answers, "", " ") // it was decoded from JSON
		if err := os.WriteFile(answersFile, append(text, '\n'), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	readYAML(t, answersFile, &answers)
	config := clustertest.Start(t, options).RESTConfig()
	for _, step := range steps {
		if diff := cmp.Diff(answers[step.Name], step.run(t, config)); diff != "" {
			t.Errorf("%s (-Kubernetes +Pinnace):\n%s", step.Name, diff)
		}
	}
}

func readYAML(t *testing.T, name string, into any) {
	t.Helper()
	text, err := os.ReadFile(name)
	if err == nil {
		err = yaml.UnmarshalStrict(text, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (s customStep) run(t *testing.T, config *rest.Config) (answer customAnswer) {
	t.Helper()
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	var text []byte
	err = wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		response, err := client.Do(s.request(ctx, config.Host))
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		answer = customAnswer{Code: response.StatusCode, Warnings: response.Header.Values("Warning")}
		text, err = io.ReadAll(response.Body)
		return regexp.MustCompile(s.Until).Match(text), err
	})
	if err != nil {
		t.Fatalf("%s: %v; the last answer was %.1000s", s.Name, err, text)
	}
	if json.Unmarshal(text, &answer.Body) != nil {
		answer.Body = string(text)
	}
	for _, key := range s.Pick {
		answer.Body = childOf(answer.Body, key)
	}
	answer.Body = withoutChance(answer.Body)
	return answer
}

func (s customStep) request(ctx context.Context, host string) *http.Request {
	method, path, _ := strings.Cut(strings.NewReplacer(
		" CRD", " /apis/apiextensions.k8s.io/v1/customresourcedefinitions", " G", " /apis/shop.example.com").Replace(s.Send), " ")
	contentType, accept := "application/json", "application/json"
	switch method {
	case "PATCH":
		contentType = "application/merge-patch+json"
	case "JSONPATCH":
		method, contentType = "PATCH", "application/json-patch+json"
	case "APPLY":
		method, contentType = "PATCH", "application/apply-patch+yaml"
	case "TABLE":
		method, accept = "GET", "application/json;as=Table;g=meta.k8s.io;v=v1"
	}
	var body []byte
	if s.Body != nil {
		body, _ = json.Marshal(s.Body) // it was decoded from YAML
	}
	request, _ := http.NewRequestWithContext(ctx, method, host+path, bytes.NewReader(body)) // a bad URL panics in Do
	request.Header = http.Header{"Content-Type": {contentType}, "Accept": {accept}, "User-Agent": {"test"}}
	return request
}

func childOf(value any, key string) any {
	list, _ := value.([]any)
	if i, err := strconv.Atoi(key); err == nil && i < len(list) {
		return list[i]
	}
	fields, _ := value.(map[string]any)
	return fields[key]
}

// withoutChance drops what depends on the clock, or on chance, and sorts the lists whose order means nothing.
func withoutChance(value any) any {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			withoutChance(item)
		}
	case map[string]any:
		for _, key := range []string{"uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "time", "lastTransitionTime"} {
			delete(value, key)
		}
		for key, child := range value {
			withoutChance(child)
			if list, ok := child.([]any); ok && slices.Contains([]string{"conditions", "managedFields", "resources", "verbs"}, key) {
				slices.SortFunc(list, func(a, b any) int {
					first, _ := json.Marshal(a)
					second, _ := json.Marshal(b)
					return bytes.Compare(first, second)
				})
			}
		}
	}
	return value
}
