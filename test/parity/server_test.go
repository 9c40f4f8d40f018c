package parity

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

const (
	namespace = "parity"
	// subresourceMark is the annotation of an object whose updates go to a subresource.
	subresourceMark = "parity.test/subresource"
	plainJSON       = "application/json"
	tableJSON       = "application/json;as=Table;g=meta.k8s.io;v=v1"
)

// server puts a recording's questions to one API server.
type server struct {
	t           *testing.T
	host        string
	client      *http.Client
	collections map[string]string // by apiVersion and kind

	comparesWarnings bool
	warnings         []string // of the last call
}

func connect(t *testing.T, config *rest.Config) *server {
	client, err := rest.HTTPClientFor(config)
	check(t, err)
	t.Cleanup(client.CloseIdleConnections)
	return &server{t: t, host: config.Host, client: client, collections: map[string]string{}}
}

func (s *server) call(method, path, accept string, body any) (int, document) {
	var content io.Reader
	if body != nil {
		// The recordings were made with spaces in the JSON. That shows where raw JSON is immutable, as in a claim.
		spaced, err := json.MarshalIndent(body, "", "")
		check(s.t, err)
		content = bytes.NewReader(spaced)
	}
	call, err := http.NewRequestWithContext(s.t.Context(), method, s.host+path, content)
	check(s.t, err)
	call.Header.Set("Accept", accept)
	call.Header.Set("Content-Type", plainJSON)
	if method == http.MethodPatch {
		call.Header.Set("Content-Type", "application/json-patch+json")
	}
	response, err := s.client.Do(call)
	if err != nil {
		// A server that panics resets the stream.
		return 0, document{"reason": err.Error()}
	}
	defer response.Body.Close()
	s.warnings = response.Header.Values("Warning")
	data, err := io.ReadAll(response.Body)
	check(s.t, err)
	var decoded document
	if utiljson.Unmarshal(data, &decoded) != nil {
		decoded = document{"message": string(data)}
	}
	return response.StatusCode, decoded
}

func (s *server) get(path string) document {
	code, got := s.call(http.MethodGet, path, plainJSON, nil)
	if code != http.StatusOK {
		s.t.Fatalf("GET %s: %d %v", path, code, got["message"])
	}
	return got
}

func groupVersionPath(groupVersion string) string {
	if strings.Contains(groupVersion, "/") {
		return "/apis/" + groupVersion
	}
	return "/api/" + groupVersion
}

// members returns the objects in a list that a document may have.
func members(parent any, key string) []document {
	fields, _ := parent.(document)
	list, _ := fields[key].([]any)
	var found []document
	for _, member := range list {
		found = append(found, member.(document))
	}
	return found
}

// collection is the URL at which objects of obj's kind are created, or empty if the kind is not served.
func (s *server) collection(obj document) string {
	root := groupVersionPath(obj["apiVersion"].(string))
	key := fmt.Sprint(root, obj["kind"])
	if url, known := s.collections[key]; known {
		return url
	}
	_, listed := s.call(http.MethodGet, root, plainJSON, nil)
	for _, resource := range members(listed, "resources") {
		if name := resource["name"].(string); resource["kind"] == obj["kind"] && !strings.Contains(name, "/") {
			if resource["namespaced"] == true {
				root += "/namespaces/" + namespace
			}
			s.collections[key] = root + "/" + name
		}
	}
	return s.collections[key]
}

// answers asks every question. Updates go last, since they need the objects to exist.
func (s *server) answers(set *recording) iter.Seq2[*request, answer] {
	return func(yield func(*request, answer) bool) {
		s.call(http.MethodPost, "/api/v1/namespaces", plainJSON, named(namespace))
		// A controller may have been first to make the account.
		s.call(http.MethodPost, "/api/v1/namespaces/"+namespace+"/serviceaccounts", plainJSON, named("default"))
		created := map[int]bool{}
		for _, updates := range []bool{false, true} {
			for _, c := range set.Cases {
				if (c.Verb == "update") == updates && !yield(c, s.withWarnings(c, s.ask(set, c, created))) {
					return
				}
			}
		}
	}
}

// withWarnings adds those of an accepted request, but for the ones in which Pinnace speaks of itself.
func (s *server) withWarnings(c *request, got answer) answer {
	warnings := slices.DeleteFunc(s.warnings, func(text string) bool { return strings.Contains(text, "Pinnace") })
	if s.comparesWarnings && c.Object != nil && got["causes"] == nil && len(warnings) > 0 {
		got["warnings"] = slices.Sorted(slices.Values(warnings))
	}
	return got
}

func named(name string) document { return document{"metadata": document{"name": name}} }

func (s *server) ask(set *recording, c *request, created map[int]bool) answer {
	switch c.Verb {
	case "discover":
		return s.discover(c.Path[0].(string), c.Path[1].(string))
	case "resources":
		return s.resources()
	case "schemas":
		return s.schemas(c.Path[0].(string))
	case "defaults":
		return s.defaults(c.Path[0].(string))
	}
	base := set.Objects[*c.Object]
	url, meta := s.collection(base), unstructured.Unstructured{Object: base}
	subresource := meta.GetAnnotations()[subresourceMark]
	switch {
	case url == "":
		return answer{"failed": "the kind is not served"}
	case c.Verb == "table":
		return s.table(url)
	case c.Verb == "create":
		return s.create(url, changed(base, c.Path, c.Value).(document))
	case !created[*c.Object]:
		created[*c.Object] = true
		if code, got := s.call(http.MethodPost, url, plainJSON, base); code != http.StatusCreated {
			return answer{"failed": got["message"]}
		}
		if status := base["status"]; subresource != "" && status != nil {
			s.call(http.MethodPatch, url+"/"+meta.GetName()+"/status", plainJSON, []any{document{"op": "add", "path": "/status", "value": status}})
		}
	}
	return s.update(url+"/"+meta.GetName(), subresource, base, c)
}

func (s *server) discover(groupVersion, name string) answer {
	code, listed := s.call(http.MethodGet, groupVersionPath(groupVersion), plainJSON, nil)
	for _, resource := range members(listed, "resources") {
		if resource["name"] != name {
			continue
		}
		verbs, _, _ := unstructured.NestedStringSlice(resource, "verbs")
		slices.Sort(verbs)
		found := answer{"verbs": verbs}
		for _, key := range []string{"kind", "namespaced", "singularName", "shortNames", "categories", "group", "version"} {
			found[key] = resource[key]
		}
		return found
	}
	return answer{"code": code}
}

func (s *server) table(url string) answer {
	code, table := s.call(http.MethodGet, url, tableJSON, nil)
	columns := [][]any{}
	for _, column := range members(table, "columnDefinitions") {
		columns = append(columns, []any{column["name"], column["type"], column["priority"]})
	}
	return answer{"code": code, "columns": columns}
}

func (s *server) create(url string, sent document) answer {
	code, got := s.call(http.MethodPost, url+"?dryRun=All", plainJSON, sent)
	if code != http.StatusCreated {
		return refusal(code, got)
	}
	return answer{"code": code, "set": setByServer(sent, got)}
}

func (s *server) update(url, subresource string, base document, c *request) answer {
	pointer, path, value := "", c.Path, c.Value
	for _, step := range path {
		pointer += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(fmt.Sprint(step))
	}
	edit := document{"op": "replace", "path": pointer, "value": value}
	if value == dropped {
		edit = document{"op": "remove", "path": pointer}
	}
	code, got := s.call(http.MethodPatch, strings.TrimSuffix(url+"/"+subresource, "/")+"?dryRun=All", plainJSON, []any{edit})
	if code != http.StatusOK {
		return refusal(code, got)
	}
	accepted := answer{"code": code, "generation": got["metadata"].(document)["generation"]}
	if subresource != "" {
		accepted["set"] = setByServer(base, got)
	}
	return accepted
}

func refusal(code int, status document) answer {
	causes := []string{}
	for _, cause := range members(status["details"], "causes") {
		// The recordings spell a missing value as "None".
		causes = append(causes, fmt.Sprintf("%s: %s", cmp.Or[any](cause["field"], "None"), cmp.Or[any](cause["reason"], "None")))
	}
	slices.Sort(causes)
	return answer{"code": code, "reason": status["reason"], "causes": slices.Compact(causes)}
}
