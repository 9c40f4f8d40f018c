package protocol

import (
	"fmt"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

func TestDeleteAndFinalizers(t *testing.T) {
	a := start(t, cluster.Config{})
	const one = configMaps + "/a"
	uid := a.call(201, "POST "+configMaps, configMap("a", "", "1")).at("metadata.uid")
	a.call(409, "DELETE "+one, `{"preconditions":{"uid":"other"}}`)
	a.call(409, "DELETE "+one, `{"preconditions":{"resourceVersion":"1"}}`)
	a.call(422, "DELETE "+one+"?propagationPolicy=x", "")
	a.call(200, "DELETE "+one, `{"dryRun":["All"],"propagationPolicy":"Orphan"}`).has("metadata.finalizers", "[orphan]")
	a.call(200, "DELETE "+one+"?dryRun=All", "")
	a.call(200, "DELETE "+one, "").has("status", "Success", "details.uid", uid)

	a.call(201, "POST "+configMaps, configMap("a", `,"finalizers":["a/b"]`, "1"))
	a.call(200, "DELETE "+one+"?propagationPolicy=Foreground", "").has("metadata.finalizers", "[a/b foregroundDeletion]", "metadata.deletionGracePeriodSeconds", "0")
	a.call(202, "DELETE "+one, `{"orphanDependents":false}`).has("metadata.finalizers", "[a/b]")
	a.call(409, "POST "+configMaps, configMap("a", "", "1")).says("object is being deleted")
	a.call(422, "PATCH "+one, `{"metadata":{"finalizers":["a/b","c/d"]}}`, asMerge).says("no new finalizers")
	a.call(200, "PATCH "+one, `{"metadata":{"finalizers":null}}`, asMerge)
	a.call(404, "GET "+one, "")
}

func TestAJobOrphansItsPodsUnlessToldOtherwise(t *testing.T) {
	a := start(t, cluster.Config{})
	const jobs = "/apis/batch/v1/namespaces/default/jobs"
	a.call(201, "POST "+jobs, `{"metadata":{"name":"j"},"spec":{"template":{"spec":{"restartPolicy":"Never","containers":[{"name":"c","image":"i"}]}}}}`)
	told := a.call(200, "DELETE "+jobs+"/j?dryRun=All&propagationPolicy=Background", "").has("kind", "Status").header.Get("Warning")
	untold := a.call(200, "DELETE "+jobs+"/j", "").has("metadata.finalizers", "[orphan]").header.Get("Warning")
	if told != "" || !strings.Contains(untold, "child pods are preserved by default") {
		t.Errorf("warned %q with a policy and %q without", told, untold)
	}
}

func TestDeleteCollection(t *testing.T) {
	a := start(t, cluster.Config{})
	for i := range 40 {
		a.call(201, "POST "+configMaps, configMap(fmt.Sprint("c", i), fmt.Sprintf(`,"labels":{"odd":"%d"}`, i%2), ""))
	}
	a.call(200, "DELETE "+configMaps+"?labelSelector=odd%3D1", "").has("kind", "ConfigMapList", "items.#", "20")
	a.call(200, "GET "+configMaps, "").has("items.#", "20", "items.0.metadata.name", "c0")
}

func TestBindingAndGracefulDeletion(t *testing.T) {
	a := start(t, cluster.Config{})
	const binding, grace = `{"metadata":{"name":"p"},"target":{"name":"n"}}`, "metadata.deletionGracePeriodSeconds"
	a.call(201, "POST "+pods, pod("unbound", ""))
	a.call(200, "DELETE "+pods+"/unbound", "").has("kind", "Pod", grace, "0")
	a.call(404, "GET "+pods+"/unbound", "")

	a.call(201, "POST "+pods, pod("p", ""))
	a.call(201, "POST "+pods+"/p/binding", binding).has("status", "Success")
	a.call(409, "POST /api/v1/namespaces/default/bindings", binding).says(`already assigned to node "n"`)
	a.call(200, "DELETE "+pods+"/p", "").has(grace, "30", "spec.nodeName", "n", "status.conditions.0.type", "PodScheduled")
	a.call(200, "DELETE "+pods+"/p?gracePeriodSeconds=60", "").has(grace, "30")
	a.call(200, "DELETE "+pods+"/p?gracePeriodSeconds=20", "").has(grace, "20")
	a.call(200, "DELETE "+pods+"/p?gracePeriodSeconds=0", "")
	a.call(404, "GET "+pods+"/p", "")
}

func TestANamespaceGoesOnceItIsFinalized(t *testing.T) {
	a := start(t, cluster.Config{})
	const namespace = "/api/v1/namespaces/n"
	a.call(403, "DELETE /api/v1/namespaces/default", "")
	a.call(201, "POST /api/v1/namespaces", `{"metadata":{"name":"n"}}`)
	for range 2 {
		a.call(200, "DELETE "+namespace, "").has("status.phase", "Terminating")
	}
	a.call(403, "POST "+namespace+"/configmaps", configMap("a", "", "")).has("details.causes.0.reason", "NamespaceTerminating")
	a.call(200, "PUT "+namespace+"/finalize", `{"metadata":{"name":"n"}}`)
	a.call(404, "GET "+namespace, "")
}

func TestEvictionSpendsTheBudget(t *testing.T) {
	a := start(t, cluster.Config{})
	const budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
	evict := func(code int, name string) answer {
		return a.call(code, "POST "+pods+"/"+name+"/eviction", fmt.Sprintf(`{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":%q}}`, name))
	}
	for _, name := range []string{"a", "b"} {
		a.call(201, "POST "+pods, pod(name, `,"nodeName":"n"`))
		a.call(200, "PATCH "+pods+"/"+name+"/status", `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`, asMerge)
	}
	a.call(201, "POST "+budgets, `{"metadata":{"name":"web"},"spec":{"minAvailable":1,"selector":{"matchLabels":{"app":"web"}}}}`)
	evict(429, "a").says("still being processed")
	a.call(200, "PATCH "+budgets+"/web/status", `{"status":{"observedGeneration":1,"disruptionsAllowed":1,"currentHealthy":2,"desiredHealthy":1}}`, asMerge)
	evict(201, "a")
	evict(429, "b").has("details.causes.0.reason", "DisruptionBudget")
	a.call(200, "GET "+pods+"/a", "").has("metadata.deletionGracePeriodSeconds", "30").says("EvictionByEvictionAPI")
	a.call(200, "GET "+pods+"/b", "").has("metadata.deletionTimestamp", "")
}

func TestEventsExpireAnHourAfterTheirLastWrite(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	a := start(t, cluster.Config{Clock: clock})
	const events = "/api/v1/namespaces/default/events"
	step := func(d time.Duration, left string) {
		<-a.Idle()
		clock.Step(d)
		clustertest.Eventually(t, func() error {
			if got := a.call(200, "GET "+events, "").at("items.#"); got != left {
				return fmt.Errorf("%s events are left, want %s", got, left)
			}
			return nil
		})
	}
	for _, name := range []string{"old", "renewed"} {
		a.call(201, "POST "+events, fmt.Sprintf(`{"metadata":{"name":%q},"involvedObject":{"namespace":"default"}}`, name))
	}
	step(50*time.Minute, "2")
	a.call(200, "PATCH "+events+"/renewed", `{"count":2}`, asMerge)
	step(20*time.Minute, "1")
	a.call(200, "GET "+events+"/renewed", "")
	step(time.Hour, "0")
}
