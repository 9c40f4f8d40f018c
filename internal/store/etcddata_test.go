package store_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/encryption"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd"
	"github.com/pinnace-k8s/pinnace/internal/store/snapshotfile"
)

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want %q", err, part)
	}
}

// oldEtcd only tells its version.
type oldEtcd struct {
	pb.UnimplementedMaintenanceServer
}

func (oldEtcd) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	return &pb.StatusResponse{Version: "3.5.15"}, nil
}

func TestEtcdThatCannotServeIsRefused(t *testing.T) {
	t.Parallel()
	listener, old := must(net.Listen("tcp", "127.0.0.1:0"))(t), grpc.NewServer()
	pb.RegisterMaintenanceServer(old, oldEtcd{})
	go old.Serve(listener) //nolint:errcheck // it fails when it is stopped
	defer old.Stop()
	member := startEtcd(t)
	connect(t, at(member.URL))
	raw := rawClient(t, member)
	must(raw.Put(t.Context(), "/newer/state", `{"format":"99"}`))(t)
	must(raw.Put(t.Context(), "/foreign/state", "running"))(t)
	for want, config := range map[string]etcd.Config{
		"has version 3.5.15, and Pinnace needs 3.5.16 or later": at(member.URL, "http://"+listener.Addr().String()),
		`format version "99"`:          {Servers: []string{member.URL}, Prefix: "/newer"},
		"choose another --etcd-prefix": {Servers: []string{member.URL}, Prefix: "/foreign/"},
		"needs --etcd-servers":         {},
		"entry 2 is no client URL":     at(member.URL, member.Address),
		"give both, or neither":        {Servers: []string{member.URL}, KeyFile: "key"},
		"holds no certificate":         {Servers: []string{member.URL}, CAFile: "etcd_test.go"},
	} {
		_, err := etcd.Connect(t.Context(), config)
		expectError(t, err, want)
	}
}

func TestObjectsInEtcdAreEncrypted(t *testing.T) {
	t.Parallel()
	keys := func(names ...string) encryption.Config {
		text := "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources:\n- resources: [configmaps]\n  providers:\n"
		for _, name := range names {
			text += fmt.Sprintf("  - aesgcm: {keys: [{name: %s, secret: %s}]}\n", name, base64.StdEncoding.EncodeToString([]byte(strings.Repeat(name, 32))))
		}
		path := filepath.Join(t.TempDir(), "keys.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return must(encryption.ReadConfig(path))(t)
	}
	member, k := startEtcd(t), key("a", "x")
	first := must(tryServer(t, at(member.URL), keys("a", "b"), store.Options{}))(t)
	set(t, first.Store, k, "confidential")
	expectKey := func(name string) {
		t.Helper()
		stored := string(must(rawClient(t, member).Get(t.Context(), "/pinnace/data/0000000000000000/objects//configmaps/a/x"))(t).Kvs[0].Value)
		if strings.Contains(stored, "confidential") || !strings.Contains(stored, "k8s:enc:aesgcm:v1:"+name+":") {
			t.Errorf("etcd holds %q, want it under the key %s", stored, name)
		}
	}
	expectKey("a")
	_, err := tryServer(t, at(member.URL), keys("b"), store.Options{})
	expectError(t, err, `encrypted with the aesgcm key "a"`)

	rotated := must(tryServer(t, at(member.URL), keys("b", "a"), store.Options{}))(t)
	expectKey("b")
	for _, s := range []server{first, rotated, must(tryServer(t, at(member.URL), keys("b"), store.Options{}))(t)} {
		if s.catchUp(t); valueOf(s.Get(k).Object) != "confidential" {
			t.Errorf("a server reads %v", s.Get(k).Object)
		}
	}
}

func snapshotOf(t *testing.T, objects int) (*snapshotfile.Snapshot, contents) {
	s := open(t, "", store.Options{})
	for i := range objects {
		must(s.Put(write(key("restored", strconv.Itoa(i)), "v", nil, fmt.Sprint("port/", i))))(t)
	}
	return &snapshotfile.Snapshot{Revision: s.Revision(), Records: must(s.Contents().Records())(t)}, contentsOf(must(s.Snapshot(configMaps, 0))(t))
}

func TestARestoreToEtcdIsAllOrNothing(t *testing.T) {
	t.Parallel()
	member := startEtcd(t)
	running, raw := openServer(t, at(member.URL)), rawClient(t, member)
	set(t, running.Store, key("a", "x"), "1")
	running.Subscribe(t.Context(), configMaps, func(_, current object.Object) {
		if current == nil {
			t.Error("a running server saw its objects being deleted")
		}
	})
	countData := func() int64 {
		return must(raw.Get(t.Context(), "/pinnace/data/", clientv3.WithPrefix(), clientv3.WithCountOnly()))(t).Count
	}

	huge, _ := snapshotOf(t, 20000)
	killed, kill := context.WithCancel(t.Context())
	outcome := make(chan error)
	go func() { outcome <- running.client.Restore(killed, "killed", huge) }()
	until(t, "the restore is under way", func() bool { return countData() > 10 })
	if kill(); <-outcome == nil {
		t.Fatal("the restore was not cut short")
	}
	set(t, running.Store, key("a", "x"), "2")
	if got := contentsOf(must(openServer(t, at(member.URL)).Snapshot(configMaps, 0))(t)); !maps.Equal(got, contents{"a/x": "2"}) {
		t.Fatalf("half a restore left %d objects", len(got))
	}

	snapshot, want := snapshotOf(t, 600)
	if err := running.client.Restore(t.Context(), "whole", snapshot); err != nil {
		t.Fatal(err)
	}
	_, err := running.Put(write(key("a", "late"), "", nil))
	expectError(t, err, "a snapshot has replaced all objects")
	<-running.replaced
	restored := openServer(t, at(member.URL))
	objects, versions := must(restored.Snapshot(configMaps, 0))(t), map[int64]bool{}
	for entry := range objects.Entries("", "") {
		if entry.Revision > running.Revision() && entry.Revision > snapshot.Revision {
			versions[entry.Revision] = true
		}
	}
	if holder, _ := restored.Holder("port/7"); !maps.Equal(contentsOf(objects), want) || len(versions) != len(want) || holder.Name != "7" {
		t.Errorf("%d objects have %d new versions, and %q holds a port", len(contentsOf(objects)), len(versions), holder.Name)
	}
	if left := countData(); left != int64(2*len(want)+1) {
		t.Errorf("etcd holds %d keys for %d objects with an allocation each", left, len(want))
	}

	set(t, restored.Store, key("a", "since"), "")
	if err := restored.client.Restore(t.Context(), "whole", snapshot); err != nil || openServer(t, at(member.URL)).Get(key("a", "since")) == nil {
		t.Errorf("a restore that was repeated after a crash lost a write, or failed: %v", err)
	}
}

func TestEtcdThatHasGoneBackIsNotServed(t *testing.T) {
	t.Parallel()
	member := startEtcd(t)
	s := openServer(t, at(member.URL))
	set(t, s.Store, key("a", "x"), "1")
	member.Kill()
	if err := os.RemoveAll(member.Dir); err != nil {
		t.Fatal(err)
	}
	member.Start()
	connect(t, at(member.URL))
	until(t, "the store is unhealthy", func() bool { return errors.Is(s.Health(), store.ErrCutOff) })
	until(t, "it names the cause", func() bool {
		_, err := s.Put(write(key("a", "y"), "", nil))
		return err != nil && strings.Contains(err.Error(), "etcd has lost writes")
	})
}
