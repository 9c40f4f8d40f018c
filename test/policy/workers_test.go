package policy

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// TestControllersHaveTheWorkersThatWereAskedFor asks for more than any default. A webhook holds each worker's write until
// all have come.
func TestControllersHaveTheWorkersThatWereAskedFor(t *testing.T) {
	t.Parallel()
	const workers = 20
	options := controller.Options{Workers: map[string]int{"DaemonSet": workers, "Job": workers}}
	a := connect(t, clustertest.Start(t, cluster.Config{ControllerOptions: options}).RESTConfig())
	for name, c := range map[string]struct{ rule, object string }{
		"daemons": {rule("UPDATE", "apps", "v1", "daemonsets/status"), `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: d%d}, spec: {
			selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {` + plainPod + `}}}}`},
		"orphans": {rule("UPDATE", "", "v1", "pods"), `{apiVersion: v1, kind: Pod, metadata: {name: p%d, finalizers: [batch.kubernetes.io/job-tracking]}, spec: {` + plainPod + `}}`},
	} {
		var mu sync.Mutex
		held := map[string]bool{}
		waiting, release := context.WithTimeout(t.Context(), clustertest.Patience/3)
		defer release()
		h := serveHook(t, func(r *request) *response {
			mu.Lock()
			if held[r.Name] = true; len(held) == workers {
				release()
			}
			mu.Unlock()
			<-waiting.Done()
			return allow(r)
		})
		a.create("%s", h.configuration("Validating", name, "timeoutSeconds: 30, rules: ["+c.rule+"]"))
		for i := range workers {
			a.create(c.object, i)
		}
		if <-waiting.Done(); errors.Is(waiting.Err(), context.DeadlineExceeded) {
			t.Errorf("fewer than %d %s were worked on at once", workers, name)
		}
	}
}
