package custom

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

func TestServedAsSoonAsCreatedAndRightAfterRestart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "data")
	f := start(t, file)
	f.create(f.definitions, newDefinition("widgets", "Widget", "v1"))
	f.createCustom(f.served("widgets", "v1"), "a", nil)
	// This one sorts first, so a restart that gave out names anew would give it the kind.
	f.create(f.definitions, newDefinition("gadgets", "Widget", "v1"))
	before := f.settled("widgets.example.com")
	f.stop()

	f = start(t, file)
	if f.served("widgets", "v1") == nil || f.served("gadgets", "v1") != nil {
		t.Fatalf("served after the restart: widgets %v, gadgets %v", f.served("widgets", "v1"), f.served("gadgets", "v1"))
	}
	must(f.Get(t.Context(), registry.Target{Kind: f.served("widgets", "v1"), Name: "a"}, ""))(t)
	if after := f.settled("widgets.example.com"); after.ResourceVersion != before.ResourceVersion {
		t.Errorf("the restart rewrote the definition: %+v", after.Status)
	}
}

func TestRenamingFreesAName(t *testing.T) {
	f := start(t, "")
	f.create(f.definitions, newDefinition("widgets", "Widget", "v1"))
	waiting := newDefinition("gadgets", "Gadget", "v1")
	waiting.Spec.Names.Singular = "widget"
	f.create(f.definitions, waiting)
	if c := apihelpers.FindCRDCondition(f.settled("gadgets.example.com"), apiextensionsv1.NamesAccepted); c.Reason != "SingularConflict" {
		t.Errorf("got %+v", c)
	}
	f.change("widgets.example.com", func(d *apiextensions.Definition) { d.Spec.Names.Singular = "thing" })
	if f.served("gadgets", "v1") == nil || f.served("widgets", "v1").Singular != "thing" {
		t.Error("the names did not move")
	}
}

func TestABuiltInResourceCannotBeRedefined(t *testing.T) {
	f := start(t, "")
	d := newDefinition("customresourcedefinitions", "Other", "v9")
	d.Name, d.Spec.Group = "customresourcedefinitions.apiextensions.k8s.io", "apiextensions.k8s.io"
	d.Annotations = map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved"}
	f.create(f.definitions, d)
	f.create(f.definitions, newDefinition("widgets", "Widget", "v1"))
	if apihelpers.IsCRDConditionTrue(f.settled(d.Name), apiextensionsv1.Established) {
		t.Error("it is established")
	}
	f.remove(d.Name)
	if left := must(f.All(f.definitions, ""))(t); len(left) != 1 || left[0].GetName() != "widgets.example.com" {
		t.Errorf("left: %v", left)
	}
}

func TestWatchesEndOnlyWhenTheSpecChangesOrTheDefinitionGoes(t *testing.T) {
	f := start(t, "")
	f.create(f.definitions, newDefinition("widgets", "Widget", "v1"))
	ended := func(removed <-chan struct{}) bool {
		select {
		case <-removed:
			return true
		default:
			return false
		}
	}
	first := f.served("widgets", "v1").Custom.Removed
	f.change("widgets.example.com", func(d *apiextensions.Definition) { d.Labels = map[string]string{"a": "b"} })
	if ended(first) {
		t.Error("a label ended the watches")
	}
	f.change("widgets.example.com", func(d *apiextensions.Definition) { d.Spec.Versions[0].Deprecated = true })
	second := f.served("widgets", "v1").Custom.Removed
	if !ended(first) || ended(second) {
		t.Error("a new spec must end the earlier watches only")
	}
	if f.remove("widgets.example.com"); !ended(second) {
		t.Error("a delete left the watches open")
	}
}

func TestDeleteCleansUpWhatIsNoLongerServed(t *testing.T) {
	f := start(t, "")
	f.create(f.definitions, newDefinition("widgets", "Widget", "v1"))
	f.createCustom(f.served("widgets", "v1"), "a", nil)
	f.change("widgets.example.com", func(d *apiextensions.Definition) { d.Spec.Versions[0].Served = false })
	if f.served("widgets", "v1") != nil {
		t.Error("it is still served")
	}
	f.remove("widgets.example.com")
	f.create(f.definitions, newDefinition("widgets", "Widget", "v1"))
	if left := must(f.All(f.served("widgets", "v1"), ""))(t); len(left) != 0 {
		t.Errorf("left: %v", left)
	}
}

func TestFieldsStayOwnedThroughAVersionThatIsNoLongerServed(t *testing.T) {
	f := start(t, "")
	f.create(f.definitions, newDefinition("widgets", "Widget", "v1", "v1beta1"))
	apply := func(version, spec string) object.Object {
		write := registry.Write{Target: registry.Target{Kind: f.served("widgets", version), Name: "a"}, Manager: "test"}
		patch := fmt.Appendf(nil, "{apiVersion: example.com/%s, kind: Widget, metadata: {name: a}, spec: %s}", version, spec)
		return must(f.Patch(t.Context(), write, types.ApplyYAMLPatchType, patch, false))(t).Object
	}
	apply("v1beta1", "{kept: a, dropped: b}")
	f.change("widgets.example.com", func(d *apiextensions.Definition) { d.Spec.Versions[1].Served = false })
	if obj := apply("v1", "{kept: a}"); specField(obj, "kept") != "a" || specField(obj, "dropped") != "" {
		t.Errorf("got %v", obj)
	}
}

// largeSchema has 1,640 described fields and 40 rules, as the larger definitions of operators do. Its words are
// random, so that it compresses worse than real ones.
func largeSchema() *apiextensionsv1.JSONSchemaProps {
	random := rand.New(rand.NewPCG(1, 2))
	described := func(kind string) apiextensionsv1.JSONSchemaProps {
		var text strings.Builder
		for range 40 {
			fmt.Fprintf(&text, "word%d ", random.IntN(2000))
		}
		return apiextensionsv1.JSONSchemaProps{Type: kind, Description: text.String()}
	}
	root := described("object")
	root.Properties = map[string]apiextensionsv1.JSONSchemaProps{}
	for i := range 40 {
		section := described("object")
		section.XValidations = apiextensionsv1.ValidationRules{{Rule: "has(self.field0) || !has(self.field1)"}}
		section.Properties = map[string]apiextensionsv1.JSONSchemaProps{}
		for j := range 40 {
			section.Properties[fmt.Sprint("field", j)] = described("string")
		}
		root.Properties[fmt.Sprint("section", i)] = section
	}
	return &root
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only empties the pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkInstallLargeDefinition measures what a definition costs before and after its first object. Run it with
// -benchtime 200x for a cluster that has 200.
func BenchmarkInstallLargeDefinition(b *testing.B) {
	const megabyte = 1e6
	f, schema := start(b, ""), largeSchema()
	install := func(i int) *kinds.Kind {
		d := newDefinition(fmt.Sprintf("things%d", i), fmt.Sprintf("Thing%d", i), "v1")
		d.Spec.Versions[0].Schema.OpenAPIV3Schema = schema
		f.create(f.definitions, d)
		<-f.queues.Idle()
		return f.served(d.Spec.Names.Plural, "v1")
	}
	f.createCustom(install(0), "a", nil) // pays for what all definitions share, such as the CEL environment
	var last *kinds.Kind
	before, count := liveHeap(), 0
	for b.Loop() {
		count++
		last = install(count)
	}
	installed := liveHeap()
	f.createCustom(last, "a", nil)
	b.ReportMetric((installed-before)/float64(count)/megabyte, "MB/unused")
	b.ReportMetric((liveHeap()-installed)/megabyte, "MB/used")
	b.ReportMetric(float64(len(must(json.Marshal(schema))(b)))/megabyte, "MB-of-JSON")
}
