package store_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/bolt"
)

func tryOpen(path string) (*store.Store, error) {
	backend, err := bolt.Open(path)
	if err != nil {
		return nil, err
	}
	return store.Open(store.Options{Backend: backend, New: func(schema.GroupVersionKind) object.Object { return &corev1.ConfigMap{} }})
}

func TestOneFileHasOneServer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	defer open(t, path, store.Options{}).Close()
	if _, err := tryOpen(path); err == nil || !strings.Contains(err.Error(), "in use by another server") {
		t.Errorf("got %v", err)
	}
}

func TestARevisionIsNotReusedAfterItsObjectIsDeleted(t *testing.T) {
	path, k := filepath.Join(t.TempDir(), "store.db"), key("a", "x")
	s := open(t, path, store.Options{})
	set(t, s, k, "1")
	must(s.Delete(k, s.Get(k)))(t)
	last := s.Revision()
	s.Close()
	s = open(t, path, store.Options{})
	defer s.Close()
	if set(t, s, k, "1"); s.Revision() != last+1 {
		t.Errorf("revision %d follows %d", s.Revision(), last)
	}
	if _, _, err := s.Watch(configMaps, last-1).Poll(); err == nil {
		t.Error("a watch from before the restart would miss the deletion")
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	open(t, path, store.Options{}).Close()
	db := must(bbolt.Open(path, 0o600, nil))(t)
	if err := db.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte("99")) }); err != nil {
		t.Fatal(err)
	}
	db.Close()
	if _, err := tryOpen(path); err == nil || !strings.Contains(err.Error(), `format version "99"`) {
		t.Errorf("got %v", err)
	}
}

func TestDiskUseLevelsOffUnderChurn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	s := open(t, path, store.Options{})
	defer s.Close()
	var sizes []int64
	for round := range 4 {
		for i := range 50 {
			set(t, s, key("a", strconv.Itoa(i%5)), strings.Repeat("v", 10000)+strconv.Itoa(round*100+i))
		}
		sizes = append(sizes, must(os.Stat(path))(t).Size())
	}
	if sizes[3] > sizes[1] {
		t.Errorf("the file keeps growing: %v", sizes)
	}
}
