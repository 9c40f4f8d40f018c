package release

import (
	"reflect"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

func TestDropUnknownFields(t *testing.T) {
	r := mustNew(t, Options{})
	for _, test := range []struct {
		obj         runtime.Object
		given, kept string
		paths       []string
	}{
		{
			&corev1.Pod{},
			`{spec: {hostname: a, hostnameOverride: b, containers: [{name: a}, {name: b, restartPolicyRules: []}],
			  ephemeralContainers: [{name: c, restartPolicyRules: [{action: Restart}]}],
			  volumes: [{name: v, secret: {items: [{key: k, user: 0}]}}]}, status: {observedGeneration: 2}}`,
			`{spec: {hostname: a, containers: [{name: a}, {name: b}], ephemeralContainers: [{name: c}],
			  volumes: [{name: v, secret: {items: [{key: k}]}}]}}`,
			[]string{
				"spec.containers[1].restartPolicyRules", "spec.ephemeralContainers[0].restartPolicyRules",
				"spec.hostnameOverride", "spec.volumes[0].secret.items[0].user", "status.observedGeneration",
			},
		},
		{
			&resourcev1beta1.ResourceSlice{},
			`{spec: {devices: [{name: d, basic: {attributes: {cores: {int: 1, ints: [1]}}}}]}}`,
			`{spec: {devices: [{name: d, basic: {attributes: {cores: {int: 1}}}}]}}`,
			[]string{"spec.devices[0].basic.attributes.cores.ints"},
		},
		{&appsv1.Deployment{}, `{status: {observedGeneration: 2}}`, `{status: {observedGeneration: 2}}`, nil},
		{&unstructured.Unstructured{}, `{kind: A, hostnameOverride: b}`, `{kind: A, hostnameOverride: b}`, nil},
	} {
		want := test.obj.DeepCopyObject()
		for text, into := range map[*string]runtime.Object{&test.given: test.obj, &test.kept: want} {
			if err := yaml.UnmarshalStrict([]byte(*text), into); err != nil {
				t.Fatal(err)
			}
		}
		if paths := r.DropUnknownFields(test.obj); !slices.Equal(paths, test.paths) {
			t.Errorf("%T: dropped %q, want %q", test.obj, paths, test.paths)
		}
		if !reflect.DeepEqual(test.obj, want) {
			t.Errorf("left %v, want %v", test.obj, want)
		}
	}
}

func BenchmarkDropUnknownFields(b *testing.B) {
	r := mustNew(b, Options{})
	container := corev1.Container{Env: make([]corev1.EnvVar, 5), VolumeMounts: make([]corev1.VolumeMount, 2)}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container, container}, Volumes: make([]corev1.Volume, 2)}}
	b.ReportAllocs()
	for b.Loop() {
		r.DropUnknownFields(pod)
	}
}
