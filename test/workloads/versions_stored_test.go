package workloads

import (
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pinnace-k8s/pinnace/internal/kinds/builtin"
	"github.com/pinnace-k8s/pinnace/internal/registry"
	"github.com/pinnace-k8s/pinnace/internal/release"
	objectstore "github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/bolt"
)

func TestAStoredObjectFitsTheVersionThatOpensIt(t *testing.T) {
	file, all := filepath.Join(t.TempDir(), "store.db"), builtin.Kinds()
	open := func(version string) *objectstore.Store {
		r, err := release.New(release.Options{Version: version})
		succeed(t, err)
		backend, err := bolt.Open(file)
		succeed(t, err)
		s, err := objectstore.Open(objectstore.Options{Backend: backend, New: registry.StoredTypes(all), Adopt: registry.Adopt(r, all)})
		succeed(t, err)
		return s
	}
	key, written := objectstore.Key{Resource: corev1.Resource("pods"), Namespace: "a", Name: "a"}, &corev1.Pod{}
	written.Namespace, written.Name, written.Status.ObservedGeneration = "a", "a", 7
	written.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1")}}}}
	s := open("1.33")
	_, err := s.Put(objectstore.Write{Key: key, Kind: corev1.SchemeGroupVersion.WithKind("Pod"), Object: written})
	succeed(t, err)
	succeed(t, s.Close())
	for _, want := range []struct {
		version  string
		observed int64
		policies int
	}{{"1.32", 0, 1}, {"1.34", 7, 0}} {
		s := open(want.version)
		pod := s.Get(key).Object.(*corev1.Pod)
		if policies := pod.Spec.Containers[0].ResizePolicy; pod.Status.ObservedGeneration != want.observed || len(policies) != want.policies {
			t.Errorf("%s: observedGeneration is %d, and resizePolicy %v", want.version, pod.Status.ObservedGeneration, policies)
		}
		succeed(t, s.Close())
	}
}
