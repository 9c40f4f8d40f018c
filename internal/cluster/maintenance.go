package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/upgrade"
)

// addMaintenanceRoutes is for a server that has a folder, whose process can start it again.
func (c *Cluster) addMaintenanceRoutes(context.Context) error {
	if c.config.Dir == "" {
		return nil
	}
	run := rand.Text()
	actions := map[string]func(*http.Request) (any, error){
		"GET " + upgrade.StatePath:    func(r *http.Request) (any, error) { return c.upgradeStatus(r.URL.Query().Get("to"), run) },
		"PUT " + upgrade.StatePath:    c.acceptVersionState,
		"POST " + upgrade.MigratePath: func(*http.Request) (any, error) { return c.store.RewriteAdopted() },
		"POST " + upgrade.RestartPath: func(*http.Request) (any, error) { c.wantRestart(); return nil, nil },
		"POST " + RotatePath:          c.rotateAuthority,
		"POST " + RetirePath:          c.retireAuthority,
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if action := actions[r.Method+" "+r.URL.Path]; action == nil {
			respond.Error(w, r, respond.NoSuchMethod())
		} else if err := c.checkRightToAll(r); err != nil {
			respond.Error(w, r, err)
		} else if answer, err := action(r); err != nil {
			respond.Error(w, r, err)
		} else {
			respond.JSON(w, r, http.StatusOK, answer)
		}
	})
	for route := range actions {
		_, path, _ := strings.Cut(route, " ")
		c.api.Routes[path] = handler
	}
	return nil
}

func (c *Cluster) upgradeStatus(to, run string) (status upgrade.Status, err error) {
	if err := c.store.CatchUp(context.Background()); err != nil {
		return status, err
	}
	status.Serving, status.Run = c.release.String(), run
	if status.State, err = versionState(c.store); to != "" {
		status.Obstacles = c.obstacles(c.store, status.Serving, to)
	}
	if _, roll := c.office.current(); len(roll.Servers) > 1 {
		status.Servers = roll.Servers
	}
	return status, err
}

// acceptVersionState stores no version that would keep this server from starting.
func (c *Cluster) acceptVersionState(r *http.Request) (any, error) {
	var state upgrade.State
	if err := json.NewDecoder(r.Body).Decode(&state); err != nil || state.Version == "" {
		return nil, apierrors.NewBadRequest(`the body must be JSON with a "version"`)
	}
	if obstacles := c.obstacles(c.store, c.release.String(), state.Version); len(obstacles) > 0 {
		return nil, apierrors.NewBadRequest(strings.Join(obstacles, "; "))
	}
	return nil, c.storeVersionState(state)
}

// RestartWanted receives when the cluster must start again: for another version or authority, or to restore a snapshot.
// Only a start is sure to leave no component with memories of what was replaced.
func (c *Cluster) RestartWanted() <-chan struct{} { return c.restartWanted }

func (c *Cluster) wantRestart() { signal(c.restartWanted) }

// Restart closes the cluster, and starts one with the same port and objects, and otherwise the given config. Containers
// keep running.
func (c *Cluster) Restart(ctx context.Context, config Config) (*Cluster, error) {
	config.Listen, config.Apply = c.listening(), nil
	err := c.Close()
	if c.config.Store == StoreMemory {
		contents := c.store.Contents()
		records, failure := contents.Records()
		config.carried, err = func() store.Backend { return store.InMemory(records, contents.Revision) }, errors.Join(err, failure)
	}
	if err != nil {
		return nil, err
	}
	return Start(ctx, config)
}
