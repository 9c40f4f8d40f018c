package openapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	merge "sigs.k8s.io/structured-merge-diff/v6/schema"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

// The schema for field management is kept as text, because converting it from OpenAPI takes a hundred times as long
// as reading this. Columns are parted by tabs:
//
//	NAME   TYPE   [GROUP/VERSION/KIND]     a definition
//	       FIELD  TYPE  [DEFAULT]          a field of the struct above it
//
// A TYPE is a definition's name, a scalar, struct, object (any map), any, opaque (anything, as one value),
// "list TYPE" or "map TYPE". Its first word may go on with :RELATIONSHIP and :KEY,KEY.

// The names that kube-openapi gives to the two types for data that has no schema.
const (
	atomicData  = "__untyped_atomic_"
	deducedData = "__untyped_deduced_"
)

// readMergeSchema returns the definitions whose names begin with prefix, and the names of those that are kinds.
func readMergeSchema(r *release.Release, prefix string) ([]merge.TypeDef, map[schema.GroupVersionKind]string) {
	layers := embedded(r, "merge.txt")
	types, kinds := readMergeLayer(string(layers[0]), prefix)
	for _, layer := range layers[1:] {
		changed, added := readMergeLayer(string(layer), prefix)
		types = append(slices.DeleteFunc(types, func(old merge.TypeDef) bool {
			return slices.ContainsFunc(changed, func(t merge.TypeDef) bool { return t.Name == old.Name })
		}), changed...)
		maps.Copy(kinds, added)
	}
	return types, kinds
}

func readMergeLayer(text, prefix string) ([]merge.TypeDef, map[schema.GroupVersionKind]string) {
	var (
		types  []merge.TypeDef
		kinds  = map[schema.GroupVersionKind]string{}
		holder *merge.Map
	)
	for line := range strings.Lines(text) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), "\t")
		typeText, extra, _ := strings.Cut(rest, "\t")
		switch {
		case line[0] == '\t' && holder != nil:
			holder.Fields = append(holder.Fields, merge.StructField{Name: name, Type: readType(typeText), Default: readDefault(extra)})
		case line[0] == '\t' || line[0] == '#':
		case !strings.HasPrefix(name, prefix):
			holder = nil
		default:
			atom := readType(typeText).Inlined
			types, holder = append(types, merge.TypeDef{Name: name, Atom: atom}), atom.Map
			if steps := strings.Split(extra, "/"); len(steps) == 3 {
				kinds[schema.GroupVersionKind{Group: steps[0], Version: steps[1], Kind: steps[2]}] = name
			}
		}
	}
	return types, kinds
}

// schemalessTypes defines atomicData and deducedData.
func schemalessTypes() []merge.TypeDef {
	return []merge.TypeDef{
		{Name: atomicData, Atom: readType("opaque").Inlined},
		{Name: deducedData, Atom: readType("any:separable").Inlined},
	}
}

func readType(text string) merge.TypeRef {
	first, element, _ := strings.Cut(text, " ")
	word, details, _ := strings.Cut(first, ":")
	relationshipText, keys, _ := strings.Cut(details, ":")
	relationship := merge.ElementRelationship(relationshipText)

	var atom merge.Atom
	switch word {
	case "string", "numeric", "boolean", "untyped":
		atom.Scalar = new(merge.Scalar(word))
	case "struct":
		atom.Map = &merge.Map{ElementRelationship: relationship}
	case "map":
		atom.Map = &merge.Map{ElementRelationship: relationship, ElementType: readType(element)}
	case "object":
		atom.Map = &merge.Map{ElementRelationship: relationship, ElementType: readType(deducedData)}
	case "list":
		atom.List = &merge.List{ElementRelationship: relationship, ElementType: readType(element)}
		if keys != "" {
			atom.Keys = strings.Split(keys, ",")
		}
	case "any":
		atom = anyValueOr(readType("object:" + details))
	case "opaque":
		atom = anyValueOr(readType("map:atomic " + atomicData))
	default:
		named := merge.TypeRef{NamedType: new(word)}
		if relationship != "" {
			named.ElementRelationship = new(relationship)
		}
		return named
	}
	return merge.TypeRef{Inlined: atom}
}

// anyValueOr allows every scalar and list besides the given map.
func anyValueOr(mapType merge.TypeRef) merge.Atom {
	return merge.Atom{
		Scalar: new(merge.Untyped),
		List:   readType("list:atomic " + atomicData).Inlined.List,
		Map:    mapType.Inlined.Map,
	}
}

func readDefault(text string) any {
	switch text { // the common ones, since decoding costs more than all the rest
	case "":
		return nil
	case `""`:
		return ""
	case "{}":
		return map[string]any{}
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(fmt.Sprintf("the embedded schema has a damaged default %s: %v", text, err))
	}
	return value
}
