package openapi

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	merge "sigs.k8s.io/structured-merge-diff/v6/schema"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

func newRelease(t testing.TB, options release.Options) *release.Release {
	t.Helper()
	r, err := release.New(options)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestMergeSchemaIsWhatKubeOpenAPIDerives(t *testing.T) {
	r := newRelease(t, release.Options{})
	texts, err := unpackDefinitions(r)
	if err != nil {
		t.Fatal(err)
	}
	models := map[string]*spec.Schema{}
	for name, text := range texts {
		models[name] = &spec.Schema{}
		if err := json.Unmarshal(text, models[name]); err != nil {
			t.Fatal(err)
		}
	}
	derived, err := schemaconv.ToSchemaFromOpenAPI(models, false)
	if err != nil {
		t.Fatal(err)
	}
	read := TypeConverter(r).(typeConverter)().schema
	if len(read.Types) != len(derived.Types) {
		t.Errorf("%d types, want %d", len(read.Types), len(derived.Types))
	}
	for _, want := range derived.Types {
		if want.Map != nil {
			slices.SortFunc(want.Fields, func(a, b merge.StructField) int { return strings.Compare(a.Name, b.Name) })
		}
		got, _ := read.FindNamedType(want.Name)
		gotText, _ := json.Marshal(&got)
		wantText, _ := json.Marshal(&want)
		if string(gotText) != string(wantText) {
			t.Errorf("got  %.600s\nwant %.600s", gotText, wantText)
		}
	}
}

func examplePod() *corev1.Pod {
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		Spec:     corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Ports: []corev1.ContainerPort{{ContainerPort: 80}}}}},
	}
}

func TestTypeConverter(t *testing.T) {
	converter, pod := TypeConverter(newRelease(t, release.Options{})), examplePod()
	value, err := converter.ObjectToTyped(pod)
	if err != nil {
		t.Fatal(err)
	}
	fields, err := value.ToFieldSet()
	if want := `.spec.containers[name="web"].ports[containerPort=80,protocol="TCP"]`; err != nil || !strings.Contains(fields.String(), want) {
		t.Errorf("got %v, %v; want %s", fields, err, want)
	}
	if back, err := converter.TypedToObject(value); err != nil || back.GetObjectKind().GroupVersionKind().Kind != "Pod" {
		t.Errorf("got back %v, %v", back, err)
	}
	pod.Spec.HostnameOverride = new("later")
	if _, err := converter.ObjectToTyped(pod); err == nil || !strings.Contains(err.Error(), "field not declared in schema") {
		t.Errorf("a field of a later version gave %v", err)
	}
}

func BenchmarkLoadTypeConverter(b *testing.B) {
	r, pod := newRelease(b, release.Options{}), examplePod()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := TypeConverter(r).ObjectToTyped(pod); err != nil {
			b.Fatal(err)
		}
	}
}
