package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

func (a *api) createQuota(name, spec string) {
	a.t.Helper()
	a.create(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: %s}, spec: {%s}}`, name, spec)
}

// wantUsed waits for a quota's status, given as sorted name=amount pairs.
func (a *api) wantUsed(name, want string) {
	a.t.Helper()
	eventually(a.t, func() error {
		quota, err := a.typed.CoreV1().ResourceQuotas(namespace).Get(a.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		var pairs []string
		for _, entry := range slices.Sorted(maps.Keys(quota.Status.Used)) {
			pairs = append(pairs, fmt.Sprintf("%s=%s", entry, new(quota.Status.Used[entry])))
		}
		if got := strings.Join(pairs, " "); got != want || len(quota.Status.Hard) != len(quota.Spec.Hard) {
			return fmt.Errorf("quota %s uses %q of %v, want %q", name, got, quota.Status.Hard, want)
		}
		return nil
	})
}

func exceeded(resource, name, quota, requested, used, limited string) string {
	return fmt.Sprintf("%s %q is forbidden: exceeded quota: %s, requested: %s, used: %s, limited: %s", resource, name, quota, requested, used, limited)
}

func TestQuotaIsExactUnderConcurrentCreates(t *testing.T) {
	t.Parallel()
	// On disk, a write is approved well before it is visible, which is when others could slip past.
	a := connect(t, clustertest.Start(t, cluster.Config{Dir: datadir.Dir(t.TempDir()), Store: cluster.StoreDisk}).RESTConfig())
	a.createQuota("q", `hard: {requests.cpu: 20}`)
	a.create("%s", pod("taken", tidyPod))
	var admitted atomic.Int32
	var writers sync.WaitGroup
	for i := range 60 {
		writers.Go(func() {
			// Writes that pass the quota and store nothing must use none of it.
			if a.try(pod("taken", tidyPod)) == nil {
				t.Error("a name was taken twice")
			}
			name := fmt.Sprint("p", i)
			if err := a.try(pod(name, tidyPod)); err == nil {
				admitted.Add(1)
			} else {
				a.wantRefusal(err, 403, exceeded("pods", name, "q", "requests.cpu=1", "requests.cpu=20", "requests.cpu=20"))
			}
		})
	}
	writers.Wait()
	if admitted.Load() != 19 {
		t.Fatalf("%d pods were admitted, want 19", admitted.Load())
	}
	a.wantUsed("q", "requests.cpu=20")
}

func TestComputeQuota(t *testing.T) {
	a := start(t)
	a.createQuota("q", `hard: {pods: 2, count/pods: 9, cpu: 2, limits.memory: 1Gi, requests.example.com/gpu: 1, limits.example.com/gpu: 1}`)
	a.wantUsed("q", "count/pods=0 cpu=0 limits.memory=0 pods=0 requests.example.com/gpu=0")
	a.wantRefusal(a.try(pod("p", sloppyPod)), 403, `pods "p" is forbidden: failed quota: q: must specify cpu for: a,b; limits.memory for: a,b,c`)
	const sized = `containers: [{name: a, image: "a:1", resources: {limits: {cpu: 1500m, memory: 600Mi, example.com/gpu: 1}}}]`
	_, err := a.createWith(dryRun, pod("first", sized))
	a.check(err)
	first := a.create("%s", pod("first", sized))
	a.wantUsed("q", "count/pods=1 cpu=1500m limits.memory=600Mi pods=1 requests.example.com/gpu=1")
	const each = "cpu=1500m,limits.memory=600Mi,requests.example.com/gpu=1"
	a.wantRefusal(a.try(pod("second", sized)), 403, exceeded("pods", "second", "q", each, each, "cpu=2,limits.memory=1Gi,requests.example.com/gpu=1"))
	a.wantReplicaFailure(plainPod, "failed quota: q")

	resize := func(cpu int) error {
		patch := fmt.Sprintf(`{"spec": {"containers": [{"name": "a", "resources": {"requests": {"cpu": %d}, "limits": {"cpu": %[1]d}}}]}}`, cpu)
		_, err := a.collectionOf(first).Patch(t.Context(), "first", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, "resize")
		return err
	}
	a.wantRefusal(resize(3), 403, exceeded("pods", "first", "q", "cpu=1500m", "cpu=1500m", "cpu=2"))
	a.check(resize(2))
	a.wantUsed("q", "count/pods=1 cpu=2 limits.memory=600Mi pods=1 requests.example.com/gpu=1")

	a.check(a.patch(first, `{status: {phase: Succeeded}}`, "status"))
	a.wantUsed("q", "count/pods=1 cpu=0 limits.memory=0 pods=0 requests.example.com/gpu=0")
	a.create("%s", pod("second", sized))
}

func TestQuotaScopes(t *testing.T) {
	a := start(t)
	a.create(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9}`)
	a.create("%s", pod("plain", plainPod))
	a.create("%s", pod("sized", tidyPod))
	a.create("%s", pod("brief", plainPod+", activeDeadlineSeconds: 600"))
	a.create("%s", pod("high", plainPod+", priorityClassName: high"))
	a.create("%s", pod("apart", plainPod+`, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, namespaces: [other]}]}}`))
	byClass := func(test string) string {
		return `scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: ` + test + `}]}`
	}
	for i, c := range []struct {
		scope string
		pods  int
	}{
		{"scopes: [Terminating]", 1}, {"scopes: [NotTerminating]", 4}, {"scopes: [NotBestEffort]", 1},
		{"scopes: [BestEffort, NotTerminating]", 3}, {"scopes: [CrossNamespacePodAffinity]", 1},
		{byClass("NotIn, values: [high]"), 4}, {byClass("Exists"), 1}, {byClass("DoesNotExist"), 4},
	} {
		name := fmt.Sprint("q", i)
		a.createQuota(name, "hard: {pods: 9}, "+c.scope)
		a.wantUsed(name, fmt.Sprint("pods=", c.pods))
	}
	a.createQuota("high", "hard: {pods: 1}, "+byClass("In, values: [high]"))
	a.wantRefusal(a.try(pod("p", plainPod+", priorityClassName: high")), 403, exceeded("pods", "p", "high", "pods=1", "pods=1", "pods=1"))
	a.create("%s", pod("p", plainPod))
}

func TestServiceAndStorageQuota(t *testing.T) {
	a := start(t)
	const fast = "fast.storageclass.storage.k8s.io/requests.storage"
	a.createQuota("q", `hard: {services: 5, services.nodeports: 2, services.loadbalancers: 1, persistentvolumeclaims: 5, requests.storage: 9Gi, `+fast+`: 2Gi}`)
	const service = `{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: %s, ports: [{name: a, port: 1}, {name: b, port: 2}]}}`
	a.create(service, "outer", "LoadBalancer")
	inner := a.create(service, "inner", "ClusterIP")
	const ports = "services.nodeports=2"
	a.wantRefusal(a.patch(inner, `{spec: {type: NodePort}}`), 403, exceeded("services", "inner", "q", ports, ports, ports))
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {
		storageClassName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}}`
	a.create(claim, "slow")
	a.wantRefusal(a.try(fmt.Sprintf(claim, "fast")), 403, exceeded("persistentvolumeclaims", "fast", "q", fast+"=3Gi", fast+"=0", fast+"=2Gi"))
	a.wantUsed("q", fast+"=0 persistentvolumeclaims=1 requests.storage=3Gi services=2 services.loadbalancers=1 "+ports)
}

func TestObjectCountQuota(t *testing.T) {
	a := start(t)
	a.createQuota("q", `hard: {count/widgets.example.com: 1, secrets: 0, resourcequotas: 3}`)
	a.wantUsed("q", "resourcequotas=1 secrets=0")
	a.wantRefusal(a.try(`{apiVersion: v1, kind: Secret, metadata: {name: s}}`), 403, exceeded("secrets", "s", "q", "secrets=1", "secrets=0", "secrets=0"))
	a.defineWidgets()
	a.wantUsed("q", "count/widgets.example.com=0 resourcequotas=1 secrets=0")
	first := a.create("%s", widget("first", 1))
	const one = "count/widgets.example.com=1"
	a.wantUsed("q", one+" resourcequotas=1 secrets=0")
	a.wantRefusal(a.try(widget("second", 1)), 403, exceeded("widgets.example.com", "second", "q", one, one, one))
	a.check(a.remove(first))
	a.wantUsed("q", "count/widgets.example.com=0 resourcequotas=1 secrets=0")
	a.create("%s", widget("second", 1))
}

func TestQuotaFollowsAnObjectThroughItsLife(t *testing.T) {
	a := start(t)
	const template = `template: {metadata: {labels: {a: b}}, spec: {` + plainPod + `}}`
	for entry, text := range map[string]string{
		"secrets":                `{apiVersion: v1, kind: Secret, metadata: {name: one}}`,
		"services":               `{apiVersion: v1, kind: Service, metadata: {name: one}, spec: {ports: [{port: 80}]}}`,
		"replicationcontrollers": `{apiVersion: v1, kind: ReplicationController, metadata: {name: one}, spec: {replicas: 0, ` + template + `}}`,
		"count/replicasets.apps": `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: one}, spec: {replicas: 0, selector: {matchLabels: {a: b}}, ` + template + `}}`,
		"ephemeral-storage":      pod("one", `containers: [{name: a, image: "a:1", resources: {requests: {ephemeral-storage: 1}}}]`),
		"configmaps":             configMap("one"),
	} {
		name, before := strings.ReplaceAll(entry, "/", "."), 0
		if entry == "configmaps" {
			before = 1 // kube-root-ca.crt
		}
		a.createQuota(name, "hard: {"+entry+": 9}")
		a.wantUsed(name, fmt.Sprint(entry, "=", before))
		obj := a.create("%s", text)
		a.wantUsed(name, fmt.Sprint(entry, "=", before+1))
		a.check(a.remove(obj))
		a.wantUsed(name, fmt.Sprint(entry, "=", before))
	}
}
