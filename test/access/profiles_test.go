package access

import (
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

func TestOnlyThoseWithTheRightSeeProfiles(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{})
	admin := callerOf(t, c.RESTConfig())
	contains(t, admin.expect(200, "GET /debug/pprof/", ""), "heap", "goroutine")
	contains(t, admin.expect(200, "GET /debug/pprof/goroutine?debug=1", ""), "goroutine profile: total")
	admin.expect(404, "GET /debug/pprof/nonsense", "")
	as(t, c, "jo").expect(403, "GET /debug/pprof/goroutine", "")
}
