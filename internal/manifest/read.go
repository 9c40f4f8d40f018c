// Package manifest reads Kubernetes objects from files as people save them.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinnace-k8s/pinnace/internal/codec"
)

// Document is one object and where it came from.
type Document struct {
	Object *unstructured.Unstructured
	File   string
	Line   int
}

// Place is the document's file and line.
func (d Document) Place() string { return fmt.Sprintf("%s:%d", d.File, d.Line) }

// Read returns the objects in files, and in the .yaml, .yml and .json files below folders. In a folder, it
// passes over documents that are not meant as Kubernetes objects, such as a chart's values.
func Read(paths []string) ([]Document, error) {
	var documents []Document
	var faults []error
	for _, root := range paths {
		// The final separator makes the walk follow a root that is a link to a folder.
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			root += string(filepath.Separator)
		}
		faults = append(faults, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			named := path == root
			switch {
			case err != nil:
				return err
			case !named && strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
				return fs.SkipDir
			case entry.IsDir() || !named && !isManifestName(entry.Name()):
				return nil
			}
			found, err := readFile(path, !named)
			documents, faults = append(documents, found...), append(faults, err)
			return nil
		}))
	}
	return documents, errors.Join(faults...)
}

func isManifestName(name string) bool {
	return !strings.HasPrefix(name, ".") && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// ReadText returns a file as UTF-8 with plain line ends, whatever its byte order mark says.
func ReadText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), nil
}

func readFile(path string, skipForeign bool) ([]Document, error) {
	data, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	var documents []Document
	var faults []error
	for _, part := range split(data) {
		at := Document{File: path, Line: part.line}
		content, err := part.parse()
		if err == nil {
			documents, err = collect(documents, at, content, skipForeign)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", at.Place(), err))
		}
	}
	return documents, errors.Join(faults...)
}

// collect adds an object, or the items of a list.
func collect(documents []Document, at Document, content any, skipForeign bool) (_ []Document, err error) {
	fields, _ := content.(map[string]any)
	at.Object = &unstructured.Unstructured{Object: fields}
	apiVersion, kind := at.Object.GetAPIVersion(), at.Object.GetKind()
	items, hasItems := fields["items"]
	switch {
	case content == nil || skipForeign && (kind == "" && at.Object.GetName() == "" || strings.HasPrefix(apiVersion, "kustomize.config.k8s.io/")):
		return documents, nil
	case apiVersion == "" || kind == "":
		return documents, errors.New("this is no Kubernetes object: it needs apiVersion and kind")
	case !hasItems || !strings.HasSuffix(kind, "List"):
		return append(documents, at), nil
	}
	list, _ := items.([]any)
	for _, item := range list {
		// The API server leaves the type out of the items of a list such as PodList.
		if fields, ok := item.(map[string]any); ok && fields["kind"] == nil {
			fields["apiVersion"], fields["kind"] = apiVersion, strings.TrimSuffix(kind, "List")
		}
		if documents, err = collect(documents, at, item, false); err != nil {
			return documents, err
		}
	}
	return documents, nil
}

// part is the text of one document.
type part struct {
	text []byte
	line int
}

func (p part) parse() (content any, err error) {
	if _, err := codec.DecodeJSON(p.text, &content, false); err == nil {
		return content, nil
	}
	data, _, err := codec.YAMLToJSON(p.text, false)
	if err != nil {
		// Parsed again at its place, so that the error counts lines from the top of the file.
		_, _, err = codec.YAMLToJSON(append(bytes.Repeat([]byte("\n"), p.line-1), p.text...), false)
		return nil, err
	}
	_, err = codec.DecodeJSON(data, &content, false)
	return content, err
}
