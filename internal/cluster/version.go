package cluster

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/kinds/builtin"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/upgrade"
)

// unrecordedVersion is that of a store with objects and no record. It can never change, even if the default does.
const unrecordedVersion = "1.32"

// versionKey is where the version is stored. No API serves it, so nobody can delete it, and snapshots carry it along.
var versionKey = store.Key{Resource: schema.GroupResource{Group: "internal.pinnace", Resource: "version"}, Name: "cluster"}

// versionState has no version for a new store.
func versionState(objects *store.Store) (state upgrade.State, err error) {
	if entry := objects.Get(versionKey); entry != nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(entry.Object.(*unstructured.Unstructured).Object, &state)
	} else if objects.Counts()[schema.GroupResource{Resource: "namespaces"}] > 0 {
		state.Version = unrecordedVersion
	}
	return state, err
}

func (c *Cluster) storeVersionState(state upgrade.State) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&state)
	if err != nil {
		return err
	}
	record := &unstructured.Unstructured{Object: fields}
	record.SetName(versionKey.Name)
	_, err = c.store.Put(store.Write{Key: versionKey, Object: record, Over: c.store.Get(versionKey)})
	return err
}

// versionFor decides what this server serves from a store. The flag may move it by one minor version, as a new binary
// does in Kubernetes.
func (c *Cluster) versionFor(objects *store.Store) (string, error) {
	state, err := versionState(objects)
	switch asked := c.askedVersion; {
	case err != nil:
		return "", err
	case state.Version == "":
		return c.release.String(), nil
	case asked == "" || slices.Contains(state.Left, asked):
		return state.Version, nil
	}
	if obstacles := c.obstacles(objects, state.Version, c.askedVersion); len(obstacles) > 0 {
		return "", fmt.Errorf("the data is of Kubernetes %s, and --kubernetes-version %s cannot serve it. Drop the flag, and see `pinnace upgrade plan`:\n  - %s",
			state.Version, c.askedVersion, strings.Join(obstacles, "\n  - "))
	}
	return c.askedVersion, nil
}

// serveVersion reports whether that is a change. It comes before anything has used the release but the store.
func (c *Cluster) serveVersion(version string) (changed bool, err error) {
	if version == c.release.String() {
		return false, nil
	}
	c.config.Release.Version = version
	if c.settings, err = c.config.settings(); err != nil {
		return false, fmt.Errorf("the data is of Kubernetes %s: %w", version, err)
	}
	c.release = c.settings.Release
	c.setStoreOptions()
	return true, nil
}

// recordVersion writes nothing for a cluster that has never left the unrecorded version.
func (c *Cluster) recordVersion() error {
	state, err := versionState(c.store)
	serving := c.release.String()
	if c.askedVersion != "" && c.askedVersion != serving {
		c.note(fmt.Sprintf("--kubernetes-version %s is out of date, since the cluster was moved to %s: drop the flag", c.askedVersion, serving))
	}
	if err != nil || state.Version == serving || state.Version == "" && serving == unrecordedVersion {
		return err
	}
	if state.Version != "" {
		c.note(fmt.Sprintf("the cluster was at Kubernetes %s, and is now at %s. `pinnace upgrade apply` would have checked it and saved a snapshot first", state.Version, serving))
	}
	state.Version, state.Progress = serving, nil
	if err := c.storeVersionState(state); !errors.Is(err, store.ErrConflict) { // another server may be starting too
		return err
	}
	return nil
}

// obstacles say why this server cannot take a store from one version to another.
func (c *Cluster) obstacles(objects *store.Store, from, to string) []string {
	config := c.config
	config.Release.Version = to
	settings, err := config.settings()
	if err != nil {
		return []string{fmt.Sprintf("the server's flags do not fit %s: %v", to, err)}
	}
	present, err := release.New(release.Options{Version: from})
	if err != nil {
		return []string{err.Error() + ", or the newer Pinnace that wrote this data"}
	}
	var found []string
	if steps := settings.Release.Minor() - present.Minor(); steps > 1 || steps < -1 {
		found = append(found, fmt.Sprintf("that skips a minor version: go to 1.%d first", present.Minor()+steps/max(steps, -steps)))
	}
	if settings.Release.Minor() < present.Minor() {
		found = append(found, lostObjects(objects, settings.Release)...)
	}
	return found
}

// lostObjects names what a release would not serve, except for what servers make for themselves.
func lostObjects(objects *store.Store, target *release.Release) (lost []string) {
	served, names := map[schema.GroupResource]bool{}, map[schema.GroupResource]string{}
	for _, kind := range builtin.Kinds() {
		names[kind.StoredAs()] = kind.Name
		served[kind.StoredAs()] = served[kind.StoredAs()] || target.Serves(kind.GroupVersionResource(), "")
	}
	for resource, kind := range names {
		if served[resource] {
			continue
		}
		for _, obj := range objects.List(resource, "") {
			ownAddress := kind == "ServiceCIDR" && obj.GetName() == "kubernetes" || kind == "IPAddress" && obj.GetLabels()["ipaddress.kubernetes.io/managed-by"] != ""
			if !ownAddress {
				lost = append(lost, fmt.Sprintf("%s %s would be lost, since %s does not serve its kind: delete it first", kind, path.Join(obj.GetNamespace(), obj.GetName()), target))
			}
		}
	}
	slices.Sort(lost)
	return lost
}
