package protocol

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

// Each folder in testdata holds a data file and a snapshot as one format version wrote them, and what the API answered
// for their objects at the time. They are never rewritten.
func TestEveryDataFormatOpensWhole(t *testing.T) {
	for _, path := range []string{"format-1/store.db.gz", "format-1/snapshot"} {
		t.Run(path, func(t *testing.T) {
			dir := datadir.Dir(t.TempDir())
			var objects map[string]any
			fixture, file := filepath.Split(path)
			place, content := dir.PendingRestore(), must(os.ReadFile(filepath.Join("testdata", path)))(t)
			if file != "snapshot" {
				place, content = dir.Store(), unzip(t, fixture, file)
			}
			if err := os.WriteFile(place, content, 0o600); err != nil {
				t.Fatal(err)
			}
			if err := json.Unmarshal(unzip(t, fixture, "objects.json.gz"), &objects); err != nil || len(objects) == 0 {
				t.Fatalf("%d objects: %v", len(objects), err)
			}
			a := start(t, cluster.Config{Dir: dir, Store: cluster.StoreDisk, Controllers: []string{}})
			for path, want := range objects {
				var got any
				if err := json.Unmarshal(a.call(200, "GET "+path, "").body, &got); err != nil {
					t.Fatal(err)
				}
				checkKept(t, path, want, got)
			}
			taken := a.call(200, "GET /api/v1/namespaces/parity/services/balanced", "").at("spec.clusterIP")
			a.call(422, "POST /api/v1/namespaces/default/services", fmt.Sprintf(`{"metadata":{"name":"s"},"spec":{"clusterIP":%q,"ports":[{"port":80}]}}`, taken)).
				says("already allocated")
		})
	}
}

func unzip(t *testing.T, fixture, name string) []byte {
	file := must(os.Open(filepath.Join("testdata", fixture, name)))(t)
	defer file.Close()
	return must(io.ReadAll(must(gzip.NewReader(file))(t)))(t)
}

// checkKept allows new fields, and the bookkeeping of a server that has written a status since.
func checkKept(t *testing.T, path string, want, got any) {
	t.Helper()
	wanted, isObject := want.(map[string]any)
	if !isObject {
		if !reflect.DeepEqual(want, got) {
			t.Errorf("%s is %v, and was %v", path, got, want)
		}
		return
	}
	fields, _ := got.(map[string]any)
	for name, value := range wanted {
		if name != "resourceVersion" && (name != "managedFields" || reflect.DeepEqual(wanted["resourceVersion"], fields["resourceVersion"])) {
			checkKept(t, path+"."+name, value, fields[name])
		}
	}
}
