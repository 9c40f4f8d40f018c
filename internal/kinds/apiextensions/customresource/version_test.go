package customresource

import (
	"flag"
	"reflect"
	"testing"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the flag exists, and the command line can still override it
	m.Run()
}

var fieldNames = rapid.SampledFrom([]string{"a", "b", "kind"})

func drawShape(t *rapid.T, depth int) *structural.Structural {
	shape := &structural.Structural{Generic: structural.Generic{Type: "string", Nullable: rapid.Bool().Draw(t, "nullable")}}
	switch form := rapid.IntRange(0, min(depth*4, 4)).Draw(t, "form"); form {
	case 0:
		if rapid.Bool().Draw(t, "has default") {
			shape.Default.Object = "default"
		}
	case 1:
		shape.Type, shape.Items = "array", drawShape(t, depth-1)
	case 2:
		shape.Type, shape.AdditionalProperties = "object", &structural.StructuralOrBool{Bool: true, Structural: drawShape(t, depth-1)}
	default:
		shape.Type, shape.Properties = "object", map[string]structural.Structural{}
		shape.XPreserveUnknownFields, shape.XEmbeddedResource = form == 4, rapid.Bool().Draw(t, "embedded")
		for _, name := range rapid.SliceOfN(fieldNames, 0, 3).Draw(t, "properties") {
			shape.Properties[name] = *drawShape(t, depth-1)
		}
	}
	return shape
}

func drawValue(t *rapid.T, depth int) any {
	switch rapid.IntRange(0, min(depth*4+1, 4)).Draw(t, "form") {
	case 0:
		return "text"
	case 1:
		return nil
	case 2:
		return []any{drawValue(t, depth-1)}
	}
	content := map[string]any{}
	for _, name := range rapid.SliceOfN(fieldNames, 0, 3).Draw(t, "fields") {
		content[name] = drawValue(t, depth-1)
	}
	return content
}

// The short cut that spares a copy must never skip a change that the library would make.
func TestConformEqualsPruningAndDefaulting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		root := &structural.Structural{Properties: map[string]structural.Structural{"spec": *drawShape(t, 3)}}
		v := &version{shape: func() (*structural.Structural, error) { return root, nil }}
		obj := &unstructured.Unstructured{Object: map[string]any{"spec": drawValue(t, 3)}}
		before, want := obj.DeepCopy(), obj.DeepCopy()
		pruning.Prune(want.Object, root, true)
		defaulting.PruneNonNullableNullsWithoutDefaults(want.Object, root)
		defaulting.Default(want.Object, root)

		got, err := v.conform(obj, true)
		if err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(obj, before) {
			t.Fatalf("%v became %v and gave %v, %v; want %v", before, obj, got, err, want)
		}
	})
}
