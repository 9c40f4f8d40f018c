package agent

import (
	"context"
	"fmt"
	"net/http"

	"k8s.io/apiserver/pkg/server/healthz"
)

// Check fails, or hangs, if a real node can no longer run pods.
func (a *Agent) Check(ctx context.Context) error {
	for _, n := range a.nodes {
		if !n.instant {
			if err := n.check(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *node) check(ctx context.Context) error {
	n.mode() // waits for the lock that all work on pods needs
	if _, err := n.runtime.ListSandboxes(ctx); err != nil {
		return fmt.Errorf("the container runtime fails: %w", err)
	}
	return nil
}

func (n *node) routeHealth(mux *http.ServeMux) {
	checks := http.NewServeMux()
	healthz.InstallHandler(checks, healthz.PingHealthz, healthz.NamedCheck("syncloop", func(r *http.Request) error { return n.check(r.Context()) }))
	mux.Handle("GET /healthz", checks)
	mux.Handle("GET /healthz/", checks)
}
