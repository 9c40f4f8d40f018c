package parity

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// defaultProbes are the values that a new recording tries in every field of their type.
var defaultProbes = []any{"", "Not_Valid!", "other", int64(-1), int64(0), int64(70000)}

// rewriteRecordings records each YAML file once for every recording of it, with that recording's probes.
func rewriteRecordings(t *testing.T, referenceBin string) {
	sources := testdata(t, ".yaml")
	targets := map[string]string{}
	for _, source := range sources {
		targets[strings.TrimSuffix(source, ".yaml")+recordingSuffix] = source
	}
	for _, file := range testdata(t, recordingSuffix) {
		for _, source := range sources {
			if targets[file] == "" && strings.HasPrefix(file, strings.TrimSuffix(source, ".yaml")+"-") {
				targets[file] = source
			}
		}
	}
	for file, source := range targets {
		t.Run("record "+setName(file), func(t *testing.T) {
			probes := defaultProbes
			if _, err := os.Stat(file); err == nil {
				probes = readRecording(t, file).probes()
			}
			reference := connect(t, startReference(t, referenceBin))
			set := plan(reference, readObjects(t, source), probes)
			set.fillFrom(t, reference)
			writePacked(t, file, set)
		})
	}
}

func (r *recording) probes() []any {
	var probes []any
	for _, c := range r.Cases {
		switch c.Value.(type) {
		case string, int64:
			if c.Value != dropped && !slices.Contains(probes, c.Value) {
				probes = append(probes, c.Value)
			}
		}
	}
	return probes
}

func readObjects(t *testing.T, file string) []document {
	data, err := os.ReadFile(file)
	check(t, err)
	var objects []document
	for reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data))); ; {
		part, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return objects
		}
		check(t, err)
		var obj document
		check(t, utilyaml.Unmarshal(part, &obj))
		if obj != nil {
			objects = append(objects, obj)
		}
	}
}

// plan lists the questions to ask about some objects. One that has "createOnly: true" is never stored.
func plan(reference *server, objects []document, probes []any) *recording {
	set := &recording{Objects: objects}
	for _, groupVersion := range reference.groupVersions() {
		for _, resource := range members(reference.get(groupVersionPath(groupVersion)), "resources") {
			set.Cases = append(set.Cases, &request{Verb: "discover", Path: []any{groupVersion, resource["name"]}})
		}
	}
	for i, obj := range objects {
		verbs := []string{"create", "update"}
		if obj["createOnly"] == true {
			verbs = verbs[:1]
		}
		delete(obj, "createOnly")
		set.Cases = append(set.Cases, &request{Verb: "table", Object: &i}, &request{Verb: "create", Object: &i, Path: []any{}})
		for _, verb := range verbs {
			eachChange(obj, nil, probes, func(path []any, value any) {
				set.Cases = append(set.Cases, &request{Verb: verb, Object: &i, Path: path, Value: value})
			})
		}
	}
	return set
}

// eachChange visits every way to change one place: dropped, repeated, negated, or set to a probe.
func eachChange(node any, path, probes []any, visit func(path []any, value any)) {
	switch text(path) {
	case `["apiVersion"]`, `["kind"]`, `["metadata","namespace"]`:
		return
	case `null`, `["metadata"]`:
	default:
		visit(path, dropped)
	}
	switch node := node.(type) {
	case document:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			eachChange(node[key], append(slices.Clip(path), key), probes, visit)
		}
	case []any:
		visit(path, append(slices.Clip(node), node[:min(1, len(node))]...))
		for i, child := range node {
			eachChange(child, append(slices.Clip(path), int64(i)), probes, visit)
		}
	case bool:
		visit(path, !node)
	default:
		for _, probe := range probes {
			if reflect.TypeOf(probe) == reflect.TypeOf(node) && probe != node {
				visit(path, probe)
			}
		}
	}
}

// fillFrom takes every answer from real Kubernetes, and leaves out the questions that make it fail.
func (r *recording) fillFrom(t *testing.T, reference *server) {
	r.Version = reference.get("/version")["gitVersion"].(string)
	for c, got := range reference.answers(r) {
		if got["failed"] != nil || c.Verb == "create" && len(c.Path) == 0 && got["code"] != http.StatusCreated {
			t.Fatalf("%s: Kubernetes refuses the object itself: %s", r.title(c), text(got))
		}
		c.Want = got
	}
	r.Cases = slices.DeleteFunc(r.Cases, func(c *request) bool {
		code, hasCode := c.Want["code"].(int)
		return hasCode && (code == 0 || code >= http.StatusInternalServerError)
	})
}
