// Package openapi describes the served kinds: to clients as OpenAPI v2 and v3 documents, and to field management as
// a schema. The files in data come from tools/schemagen; `go generate ./internal/release` makes them again.
package openapi

import (
	"bytes"
	"compress/gzip"
	"embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	v2Prefix        = "#/definitions/"
	v3Prefix        = "#/components/schemas/"
	metaDefinitions = "io.k8s.apimachinery.pkg.apis.meta.v1."
	kindExtension   = "x-kubernetes-group-version-kind"
)

// ObjectMetaRef is how a custom resource's schema refers to the metadata that all objects share.
const ObjectMetaRef = v3Prefix + metaDefinitions + "ObjectMeta"

//go:embed data
var data embed.FS

// embedded returns a file of the default version and then, for any other, that version's changes to it.
func embedded(r *release.Release, name string) (layers [][]byte) {
	for _, minor := range slices.Compact([]int{release.DefaultMinor, r.Minor()}) {
		content, err := data.ReadFile(fmt.Sprintf("data/1.%d-%s", minor, name))
		if err != nil {
			panic(fmt.Sprintf("run go generate ./internal/release: %v", err))
		}
		layers = append(layers, content)
	}
	return layers
}

// object is a JSON object under construction.
type object = map[string]any

// definitions holds OpenAPI v3 schemas by name.
type definitions map[string]json.RawMessage

func unpackDefinitions(r *release.Release) (definitions, error) {
	all := definitions{}
	for _, layer := range embedded(r, "definitions.json.gz") {
		reader, err := gzip.NewReader(bytes.NewReader(layer))
		if err != nil {
			return nil, err
		}
		if err := json.NewDecoder(reader).Decode(&all); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// collect adds to found the definitions that text refers to, directly or not.
func (d definitions) collect(text []byte, found definitions) {
	for _, rest := range bytes.Split(text, []byte(`"$ref":"`+v3Prefix))[1:] {
		name, _, _ := bytes.Cut(rest, []byte(`"`))
		d.include(string(name), found)
	}
}

func (d definitions) include(name string, found definitions) {
	if definition := d[name]; definition != nil && found[name] == nil {
		found[name] = definition
		d.collect(definition, found)
	}
}

// customDefinitionName turns stable.example.com/v1 CronTab into com.example.stable.v1.CronTab.
func customDefinitionName(kind schema.GroupVersionKind) string {
	steps := strings.Split(kind.Group, ".")
	slices.Reverse(steps)
	return strings.Join(append(steps, kind.Version, kind.Kind), ".")
}

// addCustom defines a custom resource and its list.
func (d definitions) addCustom(kind *kinds.Kind, v2 bool) error {
	item, err := kind.Custom.Schema(v2)
	if err != nil {
		return err
	}
	itemKind, listKind := kind.GroupVersionKind(), kind.GroupVersion.WithKind(kind.ListName)
	var status spec.Schema // as any built-in list, it has apiVersion, kind and ListMeta
	if err := json.Unmarshal(d[metaDefinitions+"Status"], &status); err != nil {
		return err
	}
	list := new(spec.Schema).Typed("object", "").WithRequired("items").
		WithDescription(fmt.Sprintf("%s is a list of %s", kind.ListName, kind.Name)).
		SetProperty("apiVersion", status.Properties["apiVersion"]).
		SetProperty("kind", status.Properties["kind"]).
		SetProperty("metadata", *new(status.Properties["metadata"]).WithDefault(nil)).
		SetProperty("items", *spec.ArrayProperty(spec.RefSchema(v3Prefix + customDefinitionName(itemKind))).WithDescription(
			"List of " + kind.Resource + ". More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md"))
	if fields, ok := item.Extensions["x-kubernetes-selectable-fields"]; ok {
		list.AddExtension("x-kubernetes-selectable-fields", fields)
	}
	for described, definition := range map[schema.GroupVersionKind]*spec.Schema{itemKind: item, listKind: list} {
		definition.AddExtension(kindExtension, []object{kindObject(described)})
		if d[customDefinitionName(described)], err = json.Marshal(definition); err != nil {
			return err
		}
	}
	return nil
}

func kindObject(kind schema.GroupVersionKind) object {
	return object{"group": kind.Group, "version": kind.Version, "kind": kind.Kind}
}

// downgrade rewrites a v3 schema as v2, which has no oneOf and allows siblings beside a reference. Defaults are left
// out, because clients of v2 are known to apply them.
func downgrade(s object) {
	delete(s, "default")
	if alternatives := s["oneOf"]; alternatives != nil {
		delete(s, "oneOf")
		s["type"] = "string" // as Quantity and IntOrString are written
	}
	if wrapped, ok := s["allOf"].([]any); ok && len(wrapped) == 1 {
		if inner, _ := wrapped[0].(object); inner["$ref"] != nil {
			s["$ref"] = inner["$ref"]
			delete(s, "allOf")
		}
	}
	if ref, ok := s["$ref"].(string); ok {
		s["$ref"] = v2Prefix + strings.TrimPrefix(ref, v3Prefix)
	}
	children := []any{s["items"], s["additionalProperties"]}
	properties, _ := s["properties"].(object)
	for _, property := range properties {
		children = append(children, property)
	}
	for _, child := range children {
		if child, ok := child.(object); ok {
			downgrade(child)
		}
	}
}
