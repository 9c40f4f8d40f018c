package parity

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// dropped stands for a field that is left out.
const dropped = "<dropped>"

type document = map[string]any

type recording struct {
	Version string     `json:"version"`
	Objects []document `json:"objects"`
	Cases   []*request `json:"cases"`
}

// request is one question and the answer that Kubernetes gave.
type request struct {
	Verb   string `json:"verb"`             // discover, table, create or update; resources, schemas or defaults
	Object *int   `json:"object,omitempty"` // an index into Objects
	Path   []any  `json:"path"`             // keys and indexes; for discover, the group version and the resource
	Value  any    `json:"value"`
	Want   answer `json:"want"`
}

// answer is the part of a response that is compared.
type answer map[string]any

// without leaves out what two answers agree on, so that a difference is easy to see.
func (a answer) without(other answer) answer {
	if a["code"] == nil || text(a["set"]) == text(other["set"]) {
		mine := maps.Clone(a)
		maps.DeleteFunc(mine, func(key string, value any) bool { return text(value) == text(other[key]) })
		return mine
	}
	mine, accepted := a["set"].(document)
	theirs, alsoAccepted := other["set"].(document)
	if !accepted || !alsoAccepted {
		return a
	}
	mine = maps.Clone(mine)
	maps.DeleteFunc(mine, func(place string, value any) bool { return text(value) == text(theirs[place]) })
	return mine
}

// text is the same for equal values, whatever Go types hold them.
func text(value any) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return string(bytes.TrimSpace(out.Bytes()))
}

func (r *recording) title(c *request) string {
	if c.Object == nil {
		return fmt.Sprintf("%s %v", c.Verb, c.Path)
	}
	obj := unstructured.Unstructured{Object: r.Objects[*c.Object]}
	return fmt.Sprintf("%s %s %s %v = %.70s", c.Verb, obj.GetKind(), obj.GetName(), c.Path, text(c.Value))
}

func readRecording(t *testing.T, file string) *recording {
	set := &recording{}
	if readPacked(t, file, set); len(set.Cases) == 0 {
		t.Fatalf("%s holds no cases", file)
	}
	return set
}

func readPacked(t *testing.T, file string, into any) {
	packed, err := os.ReadFile(file)
	check(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	data, err := io.ReadAll(reader)
	check(t, err)
	check(t, utiljson.Unmarshal(data, into))
}

func writePacked(t *testing.T, file string, content any) {
	var packed bytes.Buffer
	writer, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	check(t, err)
	_, err = io.WriteString(writer, text(content))
	check(t, err)
	check(t, writer.Close())
	check(t, os.WriteFile(file, packed.Bytes(), 0o644))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
