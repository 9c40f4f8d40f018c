package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	yamlnodes "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Document is one object and where it came from.
type Document struct {
	Object *unstructured.Unstructured
	File   string
	Line   int
	// InFolder says that the user named a folder above the file, which may hold other things too.
	InFolder bool

	text   []byte // from Line on
	inList bool
}

// Place is the document's file and line.
func (d Document) Place() string { return fmt.Sprintf("%s:%d", d.File, d.Line) }

// LineOf is the document's first line that has a text and is no comment, or else Line.
func (d Document) LineOf(text string) int {
	number := d.Line
	for line := range bytes.Lines(d.text) {
		if bytes.Contains(line, []byte(text)) && !isComment(line) {
			return number
		}
		number++
	}
	return d.Line
}

func isComment(line []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) }

// contents collects what some parts hold.
type contents struct {
	documents []Document
	faults    []Fault
}

func (c *contents) addPart(p part) {
	if len(p.text) == 0 {
		return
	}
	content, err := p.parse()
	if err != nil {
		c.faults = append(c.faults, Fault{p.file, p.line, err})
	} else if content != nil && (!p.inFolder || !isForeign(content)) {
		c.add(Document{File: p.file, Line: p.line, InFolder: p.inFolder, text: p.text}, content)
	}
}

// isForeign says whether a document is meant for another tool. One with metadata and half a type is a mistake instead.
func isForeign(content any) bool {
	fields, _ := content.(map[string]any)
	obj := unstructured.Unstructured{Object: fields}
	apiVersion := obj.GetAPIVersion()
	if apiVersion == "" || obj.GetKind() == "" {
		return obj.GetName() == "" && !strings.HasSuffix(obj.GetKind(), "List") || apiVersion == "" && obj.GetKind() == "" && fields["spec"] == nil
	}
	return strings.HasPrefix(apiVersion, "kustomize.config.k8s.io/") || strings.HasPrefix(apiVersion, "skaffold/")
}

// add takes an object, or the items of a list.
func (c *contents) add(at Document, content any) {
	fields, _ := content.(map[string]any)
	at.Object = &unstructured.Unstructured{Object: fields}
	apiVersion, kind := at.Object.GetAPIVersion(), at.Object.GetKind()
	items, hasItems := fields["items"]
	list, isList := items.([]any)
	switch {
	case apiVersion == "" || kind == "":
		c.faults = append(c.faults, Fault{at.File, at.Line, errors.New("this is no Kubernetes object: it needs apiVersion and kind")})
		return
	case !hasItems || !strings.HasSuffix(kind, "List") || !isList && items != nil:
		c.documents = append(c.documents, at)
		return
	}
	for i, place := range at.itemPlaces(len(list)) {
		// The API server leaves the type out of the items of a list such as PodList.
		if fields, ok := list[i].(map[string]any); ok && fields["kind"] == nil {
			fields["apiVersion"], fields["kind"] = apiVersion, strings.TrimSuffix(kind, "List")
		}
		if list[i] != nil {
			c.add(place, list[i])
		}
	}
}

// itemPlaces finds where each item of a list begins. One that it cannot find gets the list's place.
func (d Document) itemPlaces(count int) []Document {
	var list struct{ Items []yamlnodes.Node }
	if !d.inList { // the text of a list within a list goes on to the outer one's end
		_ = yamlnodes.Unmarshal(d.text, &list) // only for the lines
	}
	d.inList = true
	places, line := make([]Document, count), 1
	for i := range places {
		for ; len(list.Items) == count && line < list.Items[i].Line; line++ {
			_, d.text, _ = bytes.Cut(d.text, []byte("\n"))
			d.Line++
		}
		places[i] = d
	}
	return places
}
