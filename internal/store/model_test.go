package store_test

import (
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd"
)

var byValue = &object.Index{Keys: func(obj object.Object) []string { return []string{valueOf(obj)} }}

// contents maps paths to values.
type contents map[string]string

func contentsOf(snapshot *store.Snapshot) contents {
	found := contents{}
	for entry := range snapshot.Entries("", "") {
		found[entry.Path()] = valueOf(entry.Object)
	}
	return found
}

// The same random writes and restarts must leave each backend equal to a plain map, at every revision.
func TestRandomWritesMatchAModel(t *testing.T) {
	member := startEtcd(t)
	for seed := range uint64(5) {
		for _, path := range []string{"", filepath.Join(t.TempDir(), "store.db")} {
			checkAgainstModel(t, rand.New(rand.NewPCG(seed, 0)), path != "", func() *store.Store { return open(t, path, store.Options{}) })
		}
		config := etcd.Config{Servers: []string{member.URL}, Prefix: strconv.FormatUint(seed, 10)}
		checkAgainstModel(t, rand.New(rand.NewPCG(seed, 0)), true, func() *store.Store { return openServer(t, config).Store })
	}
}

func checkAgainstModel(t *testing.T, random *rand.Rand, durable bool, open func() *store.Store) {
	s := open()
	defer func() { s.Close() }()
	model, watched := contents{}, contents{}
	past, watcher := map[int64]contents{}, s.Watch(configMaps, s.Revision())
	for range 150 {
		k, value := key([]string{"a", "a-b", "b"}[random.IntN(3)], strconv.Itoa(random.IntN(4))), strconv.Itoa(random.IntN(3))
		before := s.Revision()
		switch choice := random.IntN(20); {
		case choice == 0 && durable:
			s.Close()
			s = open()
			past, watcher = map[int64]contents{}, s.Watch(configMaps, before)
		case choice < 7 && s.Get(k) != nil:
			must(s.Delete(k, s.Get(k)))(t)
			delete(model, k.Path())
		default:
			set(t, s, k, value)
			model[k.Path()] = value
		}
		if s.Revision() < before {
			t.Fatalf("the revision went back from %d to %d", before, s.Revision())
		}
		past[s.Revision()] = maps.Clone(model)
		for revision, want := range past {
			if got := contentsOf(must(s.Snapshot(configMaps, revision))(t)); !maps.Equal(got, want) {
				t.Fatalf("at revision %d: got %v, want %v", revision, got, want)
			}
		}
		events, _, err := watcher.Poll()
		for _, event := range events {
			if event.Current == nil {
				delete(watched, event.Old.Path())
			} else {
				watched[event.Current.Path()] = valueOf(event.Current.Object)
			}
		}
		if err != nil || !maps.Equal(watched, model) {
			t.Fatalf("the watcher has %v, %v; want %v", watched, err, model)
		}
		checkReads(t, s, model, k.Namespace, value)
	}
}

func checkReads(t *testing.T, s *store.Store, model contents, namespace, value string) {
	paths := func(objects []object.Object) (found []string) {
		for _, obj := range objects {
			found = append(found, key(obj.GetNamespace(), obj.GetName()).Path())
		}
		return found
	}
	var listed, indexed []string
	for _, path := range slices.Sorted(maps.Keys(model)) {
		if filepath.Dir(path) == namespace {
			listed = append(listed, path)
		}
		if model[path] == value {
			indexed = append(indexed, path)
		}
	}
	if got := paths(s.List(configMaps, namespace)); !slices.Equal(got, listed) {
		t.Fatalf("namespace %s lists %v, want %v", namespace, got, listed)
	}
	if got := slices.Sorted(slices.Values(paths(s.Lookup(configMaps, byValue, value)))); !slices.Equal(got, indexed) {
		t.Fatalf("the index finds %v, want %v", got, indexed)
	}
}
