package store_test

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/bolt"
	"github.com/pinnace-k8s/pinnace/internal/store/encryption"
)

var (
	configMaps    = corev1.Resource("configmaps")
	configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func must[T any](value T, err error) func(fataler) T {
	return func(t fataler) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// open keeps the data in a file, or in memory if there is no path.
func open(t fataler, path string, options store.Options) *store.Store {
	t.Helper()
	options.New = func(schema.GroupVersionKind) object.Object { return &corev1.ConfigMap{} }
	if path != "" {
		options.Backend = must(bolt.Open(path))(t)
	}
	return must(store.Open(options))(t)
}

func onEachBackend(t *testing.T, options store.Options, test func(*testing.T, *store.Store)) {
	for name, path := range map[string]string{"memory": "", "disk": filepath.Join(t.TempDir(), "store.db")} {
		t.Run(name, func(t *testing.T) {
			s := open(t, path, options)
			defer s.Close()
			test(t, s)
		})
	}
	t.Run("etcd", func(t *testing.T) {
		test(t, must(tryServer(t, at(startEtcd(t).URL), encryption.Config{}, options))(t).Store)
	})
}

func key(namespace, name string) store.Key {
	return store.Key{Resource: configMaps, Namespace: namespace, Name: name}
}

func write(k store.Key, value string, over *store.Entry, allocations ...string) store.Write {
	return store.Write{Key: k, Kind: configMapKind, Over: over, Allocations: allocations, Object: &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: k.Namespace, Name: k.Name}, Data: map[string]string{"value": value},
	}}
}

func set(t fataler, s *store.Store, k store.Key, value string) object.Object {
	t.Helper()
	return must(s.Put(write(k, value, s.Get(k))))(t)
}

func valueOf(obj object.Object) string { return obj.(*corev1.ConfigMap).Data["value"] }

func TestAWriteNeedsTheCurrentEntry(t *testing.T) {
	onEachBackend(t, store.Options{}, func(t *testing.T, s *store.Store) {
		k := key("a", "x")
		set(t, s, k, "1")
		stale := s.Get(k)
		set(t, s, k, "2")
		_, created := s.Put(write(k, "3", nil))
		_, updated := s.Put(write(k, "3", stale))
		_, unchanged := s.Put(write(k, "1", stale))
		_, deleted := s.Delete(k, stale)
		for i, err := range []error{created, updated, unchanged, deleted} {
			if !errors.Is(err, store.ErrConflict) {
				t.Errorf("write %d: got %v, want a conflict", i, err)
			}
		}
		if got := valueOf(s.Get(k).Object); got != "2" {
			t.Errorf("stored %q, want 2", got)
		}
	})
}

func TestNoOpsAndDryRunsTakeNoRevision(t *testing.T) {
	onEachBackend(t, store.Options{}, func(t *testing.T, s *store.Store) {
		k := key("a", "x")
		first, revision := set(t, s, k, "1"), s.Revision()
		if again := set(t, s, k, "1"); again.GetResourceVersion() != first.GetResourceVersion() {
			t.Errorf("a no-op moved the version to %s", again.GetResourceVersion())
		}
		dry := write(k, "2", s.Get(k))
		dry.DryRun = true
		if got := valueOf(must(s.Put(dry))(t)); got != "2" {
			t.Errorf("the dry run answered %q", got)
		}
		if s.Revision() != revision || valueOf(s.Get(k).Object) != "1" {
			t.Error("something was stored")
		}
	})
}

func TestConcurrentIncrementsAllCount(t *testing.T) {
	const writers, each = 8, 25
	onEachBackend(t, store.Options{}, func(t *testing.T, s *store.Store) {
		k := key("a", "counter")
		set(t, s, k, "0")
		var group sync.WaitGroup
		for range writers {
			group.Go(func() {
				for done := 0; done < each; {
					entry := s.Get(k)
					count, _ := strconv.Atoi(valueOf(entry.Object))
					if _, err := s.Put(write(k, strconv.Itoa(count+1), entry)); err == nil {
						done++
					}
				}
			})
		}
		group.Wait()
		if got := valueOf(s.Get(k).Object); got != strconv.Itoa(writers*each) {
			t.Errorf("counted %s of %d", got, writers*each)
		}
	})
}

func TestAnAllocationHasOneHolder(t *testing.T) {
	onEachBackend(t, store.Options{}, func(t *testing.T, s *store.Store) {
		var group sync.WaitGroup
		for i := range 20 {
			group.Go(func() {
				if _, err := s.Put(write(key("a", strconv.Itoa(i)), "", nil, "port/1")); err != nil && !errors.Is(err, store.ErrAllocated) {
					t.Error(err)
				}
			})
		}
		group.Wait()
		if stored := len(s.List(configMaps, "")); stored != 1 {
			t.Fatalf("%d objects hold one port", stored)
		}
		holder, _ := s.Holder("port/1")
		must(s.Delete(holder, s.Get(holder)))(t)
		must(s.Put(write(key("b", "next"), "", nil, "port/1")))(t)
	})
}

func TestAWatcherThatFallsBehindIsCutOffAndStallsNobody(t *testing.T) {
	onEachBackend(t, store.Options{History: store.HistoryLimits{Events: 5, Bytes: 1 << 20, Age: time.Hour}}, func(t *testing.T, s *store.Store) {
		start := s.Revision()
		slow, quiet := s.Watch(configMaps, start), s.Watch(corev1.Resource("secrets"), start)
		_, more, _ := slow.Poll()
		for i := range 6 {
			set(t, s, key("a", "x"), strconv.Itoa(i))
		}
		<-more
		var expired *store.ExpiredError
		if _, _, err := slow.Poll(); !errors.As(err, &expired) {
			t.Errorf("the slow watcher got %v", err)
		}
		if _, err := s.Snapshot(configMaps, start); !errors.As(err, &expired) {
			t.Errorf("a list of the past got %v", err)
		}
		if events, _, err := s.Watch(configMaps, start+1).Poll(); err != nil || len(events) != 5 {
			t.Errorf("the oldest kept revision gave %d events, %v", len(events), err)
		}
		if _, _, err := quiet.Poll(); err != nil || quiet.Revision() != s.Revision() {
			t.Errorf("another resource's watcher is at %d, %v", quiet.Revision(), err)
		}
	})
}

func TestHistoryIsBoundedByBytesAndByAge(t *testing.T) {
	now := time.Now()
	for name, limits := range map[string]store.HistoryLimits{
		"bytes": {Events: 100, Bytes: 100, Age: time.Hour}, "age": {Events: 100, Bytes: 1 << 20, Age: 2 * time.Minute},
	} {
		s := open(t, "", store.Options{History: limits, Now: func() time.Time { now = now.Add(time.Minute); return now }})
		for i := range 10 {
			set(t, s, key("a", "x"), strconv.Itoa(i))
		}
		if _, _, err := s.Watch(configMaps, 1).Poll(); err == nil {
			t.Errorf("%s: all history was kept", name)
		}
	}
}

func TestSubscribersHearOfAWriteBeforeItReturns(t *testing.T) {
	onEachBackend(t, store.Options{}, func(t *testing.T, s *store.Store) {
		k := key("a", "x")
		set(t, s, k, "1")
		var heard []string
		s.Subscribe(t.Context(), configMaps, func(old, current object.Object) {
			heard = append(heard, fmt.Sprint(old != nil, current != nil, len(s.List(configMaps, ""))))
		})
		set(t, s, k, "2")
		must(s.Delete(k, s.Get(k)))(t)
		if got, want := fmt.Sprint(heard), "[false true 1 true true 1 true false 0]"; got != want {
			t.Errorf("heard %s, want %s", got, want)
		}
	})
}

// gatedBackend holds each commit until the test lets it end, with the error that the test chooses.
type gatedBackend struct {
	revision int64
	entered  chan int
	outcome  chan error
}

func (*gatedBackend) Load(func(*store.Record) error) (int64, error) { return 1, nil }
func (*gatedBackend) Close() error                                  { return nil }

func (g *gatedBackend) Commit(records []*store.Record) error {
	for _, record := range records {
		g.revision++
		record.Revision = g.revision
	}
	g.entered <- len(records)
	return <-g.outcome
}

func TestWritesThatWaitShareASyncAndShowOnlyAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := &gatedBackend{revision: 1, entered: make(chan int), outcome: make(chan error)}
		s := open(t, "", store.Options{Backend: backend})
		results := map[string]chan error{}
		put := func(name string) {
			result := make(chan error, 1)
			results[name] = result
			go func() {
				_, err := s.Put(write(key("a", name), "", nil))
				result <- err
			}()
		}
		put("first")
		<-backend.entered
		put("second")
		put("third")
		synctest.Wait()
		if len(s.List(configMaps, "")) != 0 || len(results["first"]) != 0 {
			t.Error("a write showed before its sync")
		}
		full := errors.New("the disk is full")
		backend.outcome <- full
		if size := <-backend.entered; size != 2 || !errors.Is(s.Health(), full) {
			t.Errorf("the next sync has %d writes, and health is %v", size, s.Health())
		}
		backend.outcome <- nil
		got := map[string]error{}
		for name, result := range results {
			got[name] = <-result
		}
		if !maps.Equal(got, map[string]error{"first": full, "second": nil, "third": nil}) || s.Get(key("a", "first")) != nil || s.Health() != nil {
			t.Errorf("results: %v; health: %v", got, s.Health())
		}
	})
}

func BenchmarkConcurrentWritesToDisk(b *testing.B) {
	s := open(b, filepath.Join(b.TempDir(), "store.db"), store.Options{})
	defer s.Close()
	var next atomic.Int64
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			set(b, s, key("a", strconv.FormatInt(next.Add(1), 10)), "value")
		}
	})
}
