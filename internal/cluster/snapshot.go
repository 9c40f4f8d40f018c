package cluster

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/bolt"
	"github.com/pinnace-k8s/pinnace/internal/store/snapshotfile"
)

// SnapshotPath is the route that gives a snapshot on GET, and restores one on PUT.
const SnapshotPath = "/pinnace/snapshot"

const (
	maxUploadBytes = 2 << 30
	// snapshotTransfer is how long a snapshot may be on its way.
	snapshotTransfer = 10 * time.Minute
)

// Snapshot returns the content of a snapshot file with all objects as they are now.
func (c *Cluster) Snapshot() ([]byte, error) {
	contents := c.store.Contents()
	records, err := contents.Records()
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		if record.Data, err = c.encryption.Encrypt(record); err != nil {
			return nil, err
		}
	}
	return (&snapshotfile.Snapshot{Taken: time.Now(), Revision: contents.Revision, Records: records}).Encode()
}

func (c *Cluster) serveSnapshots(w http.ResponseWriter, r *http.Request) {
	err := c.checkRightToAll(r)
	if control, deadline := http.NewResponseController(w), time.Now().Add(snapshotTransfer); err == nil {
		_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline) // else the usual ones apply
	}
	switch {
	case err != nil:
	case r.Method == http.MethodGet:
		var file []byte
		if file, err = c.Snapshot(); err == nil {
			w.Header().Set("Content-Type", "application/octet-stream")
			_, _ = w.Write(file) // the client checks the sum
		}
	case r.Method == http.MethodPut && c.config.Dir != "":
		if err = c.acceptRestore(r); err == nil {
			w.WriteHeader(http.StatusAccepted)
		}
	default:
		err = respond.NoSuchMethod()
	}
	if err != nil {
		respond.Error(w, r, err)
	}
}

// checkRightToAll asks for more than the path, since monitors are often given every path, and must not get the Secrets.
func (c *Cluster) checkRightToAll(r *http.Request) error {
	caller, _ := request.UserFrom(r.Context())
	needed := authorizer.AttributesRecord{User: caller, Verb: rbacv1.VerbAll, ResourceRequest: true, APIGroup: rbacv1.APIGroupAll, Resource: rbacv1.ResourceAll}
	if r.Method == http.MethodGet {
		needed.Verb = "list"
	}
	decision, _, err := c.api.Authorizer.Authorize(r.Context(), needed)
	if decision == authorizer.DecisionAllow {
		return nil
	} else if err != nil {
		return apierrors.NewInternalError(err)
	}
	return apierrors.NewForbidden(schema.GroupResource{}, "", fmt.Errorf(
		"this concerns all objects, so User %q needs a ClusterRole with the verb %q on the resources \"*\" of the API groups \"*\"", caller.GetName(), needed.Verb))
}

func (c *Cluster) acceptRestore(r *http.Request) error {
	tooLarge := apierrors.NewRequestEntityTooLargeError("a running server takes snapshots of up to 2 GiB: stop it with `pinnace down`, and restore again")
	if r.ContentLength > maxUploadBytes {
		return tooLarge
	}
	file, err := io.ReadAll(io.LimitReader(r.Body, maxUploadBytes+1))
	if err != nil {
		return err
	} else if int64(len(file)) > maxUploadBytes {
		return tooLarge
	}
	if _, _, err := c.checkSnapshot(file); err != nil {
		return apierrors.NewBadRequest("the snapshot " + err.Error())
	}
	if err := durable.WriteFile(c.config.Dir.PendingRestore(), file); err != nil {
		return err
	}
	c.wantRestart()
	return nil
}

// checkSnapshot proves that this server can read every object, and returns the version at which it would serve them.
func (c *Cluster) checkSnapshot(file []byte) (snapshot *snapshotfile.Snapshot, version string, err error) {
	if snapshot, err = snapshotfile.Decode(file); err != nil {
		return nil, "", err
	}
	var objects *store.Store
	backend, err := c.decrypted(snapshot)
	if err == nil {
		objects, err = store.Open(store.Options{Backend: backend, New: c.storeOptions.New})
	}
	if err == nil {
		version, err = c.versionFor(objects)
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot be restored here: %w", err)
	}
	return snapshot, version, nil
}

// decrypted returns a backend in memory that starts with a snapshot's objects.
func (c *Cluster) decrypted(snapshot *snapshotfile.Snapshot) (store.Backend, error) {
	records := make([]*store.Record, len(snapshot.Records))
	for i, record := range snapshot.Records {
		records[i] = new(*record)
		if _, err := c.encryption.Decrypt(records[i]); err != nil {
			return nil, err
		}
	}
	return store.InMemory(records, snapshot.Revision), nil
}

// pendingRestore returns the snapshot that waits in the cluster's folder, or nil. The cluster takes on its version.
func (c *Cluster) pendingRestore() (*snapshotfile.Snapshot, error) {
	if c.config.Dir == "" {
		return nil, nil
	}
	path := c.config.Dir.PendingRestore()
	file, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	snapshot, version, err := c.checkSnapshot(file)
	if err == nil {
		_, err = c.serveVersion(version)
	}
	if err != nil {
		return nil, fmt.Errorf("the snapshot that waits in %s %w. Or delete that file, to start with the present data", path, err)
	}
	return snapshot, nil
}

func (c *Cluster) restoreToDisk(snapshot *snapshotfile.Snapshot) error {
	dir := c.config.Dir
	_, reached, _ := bolt.ReadAll(dir.Store()) // a store that is missing or damaged is a good reason to restore
	snapshot.Renumber(reached)
	return bolt.Replace(dir.Store(), dir.ReplacedStore(), snapshot.Records, snapshot.Revision)
}

// finishRestore comes before any write, so that a crash cannot repeat the restore over one.
func (c *Cluster) finishRestore(snapshot *snapshotfile.Snapshot) error {
	c.note(fmt.Sprintf("restored %d objects from the snapshot of %s", len(snapshot.Records), snapshot.Taken.Format(time.RFC3339)))
	return durable.Remove(c.config.Dir.PendingRestore())
}
