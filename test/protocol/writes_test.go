package protocol

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
)

func TestCreate(t *testing.T) {
	a := start(t, cluster.Config{})
	created := a.call(201, "POST "+configMaps, configMap("a", `,"uid":"mine","deletionTimestamp":"2020-01-01T00:00:00Z"`, "1"))
	created.has("kind", "ConfigMap", "metadata.namespace", "default", "metadata.deletionTimestamp", "", "metadata.managedFields.0.manager", "test")
	if created.at("metadata.uid") == "mine" {
		t.Error("the client chose the UID")
	}
	a.call(409, "POST "+configMaps, configMap("a", "", "1")).has("reason", "AlreadyExists")
	a.call(400, "POST "+configMaps, configMap("b", `,"namespace":"other"`, "1"))
	a.call(500, "POST "+configMaps, configMap("b", `,"resourceVersion":"5"`, "1")).says("resourceVersion should not be set")
	a.call(404, "POST /api/v1/namespaces/absent/configmaps", configMap("b", "", "1")).says(`namespaces "absent" not found`)
	a.call(422, "POST "+configMaps, configMap("b", `,"ownerReferences":[{"kind":"K","name":"n","uid":"u"}]`, "1")).
		says(`metadata.ownerReferences.apiVersion: Invalid value: "": version must not be empty`)
	a.call(422, "POST "+configMaps, configMap("b", `,"labels":{"a/b/c":"`+strings.Repeat("x", 64)+`"}`, "1")).
		says("a qualified name must consist of").says("must be no more than 63 characters")
	a.call(201, "POST /apis/storage.k8s.io/v1/csinodes", `{"metadata":{"name":"n","labels":{"a":"b"}}}`).has("status", "", "metadata.managedFields.#", "1")
	a.call(201, "POST "+configMaps+"?dryRun=All", configMap("b", "", "1")).has("metadata.resourceVersion", "")
	a.call(422, "POST "+configMaps+"?dryRun=x", configMap("b", "", "1")).says(`[]string{"x"}`)
	a.call(404, "GET "+configMaps+"/b", "")
	if name := a.call(201, "POST "+configMaps, `{"metadata":{"generateName":"g-"}}`).at("metadata.name"); len(name) != len("g-")+5 {
		t.Errorf("generated %q", name)
	}
}

func TestUpdate(t *testing.T) {
	a := start(t, cluster.Config{})
	version := a.call(201, "POST "+configMaps, configMap("a", "", "1")).version()
	based := fmt.Sprintf(`,"resourceVersion":%q`, version)
	a.call(200, "PUT "+configMaps+"/a", configMap("a", based, "1")).has("metadata.resourceVersion", version)
	a.call(200, "PUT "+configMaps+"/a", configMap("a", based, "2"))
	a.call(409, "PUT "+configMaps+"/a", configMap("a", based, "3")).says("the object has been modified")
	a.call(409, "PUT "+configMaps+"/a", configMap("a", `,"uid":"other"`, "3")).says("Precondition failed")
	a.call(400, "PUT "+configMaps+"/a", configMap("b", "", "3"))
	a.call(404, "PUT "+configMaps+"/b", configMap("b", "", "3"))

	const lease = "PUT /apis/coordination.k8s.io/v1/namespaces/default/leases/l"
	a.call(201, lease, `{"metadata":{"name":"l"}}`)
	a.call(422, lease, `{"metadata":{"name":"l"}}`).says("must be specified for an update")

	a.call(201, "POST "+deployments, deployment(""))
	version = a.call(200, "PATCH "+deployments+"/d", `{"status":{"replicas":1}}`, asMerge).has("status.replicas", "").version()
	a.call(200, "PUT "+deployments+"/d", deployment("")).has("metadata.resourceVersion", version, "metadata.generation", "1")
	a.call(200, "PATCH "+deployments+"/d/status", `{"spec":{"replicas":9},"status":{"replicas":2}}`, asMerge).
		has("spec.replicas", "1", "status.replicas", "2", "metadata.generation", "1")
	a.call(200, "PUT "+deployments+"/d", deployment(`,"replicas":3`)).has("status.replicas", "2", "metadata.generation", "2")
}

func TestPatch(t *testing.T) {
	a := start(t, cluster.Config{})
	const patch, containers = "PATCH " + deployments + "/d", "spec.template.spec.containers"
	const second = `{"spec":{"template":{"spec":{"containers":[{"name":"second","image":"j"}]}}}}`
	a.call(404, patch, "{}", asMerge)
	a.call(201, "POST "+deployments, deployment(""))
	a.call(200, patch, second, asStrategic).has(containers+".#", "2")
	a.call(200, patch, second, asMerge).has(containers+".#", "1", containers+".0.imagePullPolicy", "Always")
	a.call(200, patch, `[{"op":"copy","from":"/spec/revisionHistoryLimit","path":"/spec/replicas"},{"op":"add","path":"/spec/paused","value":true}]`, asJSONPatch).
		has("spec.replicas", "10", "spec.paused", "true")
	a.call(422, patch, `[{"op":"test","path":"/spec/replicas","value":1}]`, asJSONPatch)
	a.call(422, patch, `{"spec":{"replicas":"many"}}`, asMerge).has("details.causes.0.field", "patch")
	a.call(409, patch, `{"metadata":{"resourceVersion":"1"}}`, asMerge)
	a.call(400, patch, `{"metadata":{"name":"other"}}`, asMerge)
	a.call(400, patch, `nonsense`, asStrategic)
	a.call(415, patch, "{}", "Content-Type: application/json")
}

func TestConcurrentPatchesAllLand(t *testing.T) {
	a := start(t, cluster.Config{})
	a.call(201, "POST "+configMaps, configMap("a", "", "1"))
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() { a.call(200, "PATCH "+configMaps+"/a", fmt.Sprintf(`{"data":{"k%d":"set"}}`, i), asMerge) })
	}
	group.Wait()
	if got := strings.Count(a.call(200, "GET "+configMaps+"/a", "").at("data"), "set"); got != 20 {
		t.Errorf("%d of 20 patches show", got)
	}
}

func TestServerSideApply(t *testing.T) {
	a := start(t, cluster.Config{})
	const apply = "PATCH " + deployments + "/d?fieldManager="
	a.call(422, apply, deployment(""), asApply).says("fieldManager: Required value")
	version := a.call(201, apply+"one", deployment(`,"replicas":2,"paused":true`), asApply).has("metadata.managedFields.0.operation", "Apply").version()
	a.call(200, apply+"one", deployment(`,"replicas":2,"paused":true`), asApply).has("metadata.resourceVersion", version)
	a.call(200, apply+"one", deployment(`,"replicas":2`), asApply).has("spec.paused", "")
	a.call(409, apply+"two", deployment(`,"replicas":3`), asApply).has("details.causes.0.field", ".spec.replicas")
	a.call(200, apply+"two&force=true", deployment(`,"replicas":3`), asApply).has("spec.replicas", "3")
	a.call(500, apply+"two", deployment(`,"unknown":1`), asApply).says("field not declared in schema")

	a.call(200, "PATCH "+deployments+"/d/scale?fieldManager=scaler", `{"spec":{"replicas":5}}`, asMerge).has("kind", "Scale", "status.selector", "a=b")
	a.call(409, apply+"two", deployment(`,"replicas":3`), asApply).says(`conflict with "scaler" with subresource "scale"`)
	a.call(422, "PUT "+deployments+"/d/scale", `{"metadata":{"name":"d"},"spec":{"replicas":-1}}`)
	status := `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"d"},"spec":{"replicas":9},"status":{"replicas":1}}`
	a.call(200, "PATCH "+deployments+"/d/status?fieldManager=reporter", status, asApply).has("spec.replicas", "5").says(`"fieldsV1":{"f:status":{"f:replicas":{}}},"subresource":"status"`)
}

func TestFieldValidation(t *testing.T) {
	a := start(t, cluster.Config{})
	// hostnameOverride is a field of a later release.
	body := pod("p", `,"hostnameOverride":"x","hostname":"a","hostname":"b","Subdomain":"c"`)
	refusal := a.call(400, "POST "+pods+"?fieldValidation=Strict", body)
	warned := a.call(201, "POST "+pods+"?dryRun=All", body).has("spec.hostnameOverride", "", "spec.hostname", "b", "spec.subdomain", "")
	warnings := strings.ReplaceAll(strings.Join(warned.header.Values("Warning"), "\n"), `\"`, `"`)
	for _, complaint := range []string{`unknown field "spec.hostnameOverride"`, `duplicate field "spec.hostname"`, `unknown field "spec.Subdomain"`} {
		if refusal.says(complaint); !strings.Contains(warnings, complaint) {
			t.Errorf("%s is not among the warnings:\n%s", complaint, warnings)
		}
	}
	if got := a.call(201, "POST "+pods+"?fieldValidation=Ignore", body).header.Values("Warning"); len(got) > 0 {
		t.Errorf("warned despite Ignore: %v", got)
	}
	a.call(422, "PATCH "+pods+"/p?fieldValidation=Strict", `{"unknown":1}`, asMerge).says(`unknown field "unknown"`)
	a.call(400, "POST "+configMaps+"?fieldValidation=Strict", "metadata: {name: a}\ndata: {k: a, k: b}", asYAML).says("already set in map")
}

func TestBadBodiesAreRefusedAndTheServerStaysUp(t *testing.T) {
	a := start(t, cluster.Config{})
	a.call(201, "POST "+configMaps, configMap("a", "", strings.Repeat("x", 1000)))
	const post, patch = "POST " + configMaps, "PATCH " + configMaps + "/a"
	deep := strings.Repeat(`{"a":`, 10000) + "1" + strings.Repeat("}", 10000)
	bomb := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100000) + "x]"
	var doubling []string
	for i := range 100 {
		doubling = append(doubling, fmt.Sprintf(`{"op":"copy","from":"/data","path":"/data/k%d"}`, i))
	}

	a.call(400, post, "{bad").says("json parse error")
	a.call(400, post, "a: [", asYAML)
	a.call(400, post, "x", "Content-Type: application/vnd.kubernetes.protobuf").says("protobuf")
	a.call(400, post, `{"kind":"Pod","apiVersion":"v1"}`).says("cannot be handled as a ConfigMap")
	a.call(415, post, "x", "Content-Type: text/plain")
	a.call(413, post, configMap("b", "", strings.Repeat("x", 3<<20))).says("limit is 3145728")
	a.call(400, post, deep).says("max depth")
	a.call(400, patch, deep, asMerge).says("max depth")
	a.call(400, patch+"?fieldManager=m", deep, asApply).says("max depth")
	a.call(400, post, bomb, asYAML).says("excessive aliasing")
	a.call(400, patch+"?fieldManager=m", bomb, asApply).says("excessive aliasing")
	a.call(413, patch, "["+strings.Repeat("{},", 999999)+"{}]", asJSONPatch).says("maximum operations")
	a.call(413, patch, "["+strings.Join(doubling, ",")+"]", asJSONPatch).says("copies too much")
	a.call(500, "POST "+pods, pod("p", `,"nodeSelector":{},"initContainers":[{"name":"i","image":"i","args":["`+strings.Repeat("x", 2<<20)+`"]}]`)).says("request is too large")
	a.call(422, "POST "+pods, pod("p", `,"initContainers":[`+strings.Repeat("{},", 2000)+"{}]")).has("details.causes.#", "1000")
	a.call(200, "GET /readyz", "")
}

func TestRoutesThatDoNotExist(t *testing.T) {
	a := start(t, cluster.Config{})
	for request, code := range map[string]int{
		"POST " + configMaps + "/a": 405, "PUT " + configMaps: 405, "POST /api/v1/configmaps": 405, "DELETE /api/v1/namespaces": 405,
		"DELETE " + deployments + "/d/status": 405, "GET " + pods + "/p/binding": 405,
		"GET /api/v1/configmaps/a": 404, "GET /api/v1/namespaces/default/nodes": 404, "GET " + configMaps + "/a/status": 404,
		"GET /apis/apps/v9": 404, "GET /apis/absent/v1/things": 404, "GET /absent": 404,
	} {
		a.call(code, request, "")
	}
}

func TestNewObjectsShareAFieldSetOnlyIfTheyAreAlike(t *testing.T) {
	a := start(t, cluster.Config{})
	const owner, fields = "metadata.managedFields.0.manager", "metadata.managedFields.0.fieldsV1"
	first := a.call(201, "POST "+pods, pod("a", "")).at(fields)
	a.call(201, "POST "+pods, pod("b", "")).has(fields, first, owner, "test")
	a.call(201, "POST "+pods+"?fieldManager=other", pod("c", "")).has(fields, first, owner, "other")
	a.call(201, "POST "+pods, pod("d", `,"hostname":"d"`)).has(fields+".f:spec.f:hostname", "map[]")
	if !strings.Contains(first, "f:containers") || strings.Contains(first, "f:hostname") {
		t.Errorf("the first pod's fields are %s", first)
	}
}
