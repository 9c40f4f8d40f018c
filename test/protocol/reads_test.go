package protocol

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
)

func TestPagesShowOneMoment(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	a := start(t, cluster.Config{Clock: clock})
	for _, name := range []string{"a", "b", "c"} {
		a.call(201, "POST "+configMaps, configMap(name, "", "before"))
	}
	first := a.call(200, "GET "+configMaps+"?limit=1", "").has("items.0.metadata.name", "a", "items.0.kind", "", "metadata.remainingItemCount", "2")
	a.call(200, "DELETE "+configMaps+"/b", "")
	a.call(200, "PUT "+configMaps+"/c", configMap("c", "", "after"))
	a.call(201, "POST "+configMaps, configMap("d", "", "after"))

	rest, exact := "GET "+configMaps+"?limit=5&continue=", "GET "+configMaps+"?resourceVersionMatch=Exact&resourceVersion="+first.version()
	a.call(200, rest+first.at("metadata.continue"), "").
		has("items.#", "2", "items.0.metadata.name", "b", "items.1.data.key", "before", "metadata.continue", "", "metadata.resourceVersion", first.version())
	a.call(200, exact, "").has("items.1.metadata.name", "b")
	a.call(200, "GET "+configMaps+"?resourceVersionMatch=NotOlderThan&resourceVersion="+first.version(), "").has("items.1.data.key", "after")
	a.call(504, "GET "+configMaps+"?resourceVersion=99999999", "").has("details.causes.0.reason", "ResourceVersionTooLarge")
	a.call(400, rest+"nonsense", "")

	clock.Step(6 * time.Minute)
	a.call(201, "POST "+configMaps, configMap("e", "", "after"))
	a.call(410, exact, "").has("reason", "Expired")
	inconsistent := a.call(410, rest+first.at("metadata.continue"), "").at("metadata.continue")
	a.call(200, rest+inconsistent, "").has("items.#", "3", "items.0.data.key", "after")
	a.call(200, "GET "+configMaps+"?watch=1&resourceVersion="+first.version(), "").has("type", "ERROR", "object.code", "410")
}

func TestAContinueTokenLapsesThoughNothingIsWritten(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	a := start(t, cluster.Config{Clock: clock})
	for _, name := range []string{"a", "b", "c", "d"} {
		a.call(201, "POST "+configMaps, configMap(name, "", ""))
	}
	const page = "GET " + configMaps + "?limit=1&continue="
	token := a.call(200, page, "").at("metadata.continue")
	clock.Step(4 * time.Minute)
	token = a.call(200, page+token, "").has("items.0.metadata.name", "b").at("metadata.continue")
	clock.Step(2 * time.Minute)
	token = a.call(410, page+token, "").has("reason", "Expired").at("metadata.continue")
	third := a.call(200, page+token, "").has("items.0.metadata.name", "c", "metadata.remainingItemCount", "1")
	a.call(200, page+third.at("metadata.continue"), "").
		has("items.0.metadata.name", "d", "metadata.remainingItemCount", "", "metadata.resourceVersion", third.version())
}

func TestSelectors(t *testing.T) {
	a := start(t, cluster.Config{})
	a.call(201, "POST "+pods, pod("a", `,"nodeName":"n"`))
	a.call(201, "POST "+pods, pod("b", ""))
	for query, count := range map[string]string{
		"labelSelector=app+in+(web,db)": "2", "labelSelector=!app": "0", "fieldSelector=spec.nodeName%3D": "1",
		"fieldSelector=metadata.name%3Db": "1", "fieldSelector=metadata.name%3Dab": "0", "fieldSelector=metadata.name!%3Db,status.phase%3DPending": "1",
	} {
		a.call(200, "GET "+pods+"?"+query, "").has("items.#", count)
		a.call(200, "GET /api/v1/pods?"+query, "").has("items.#", count)
	}
	a.call(400, "GET "+pods+"?fieldSelector=x%3D1", "").says("field label not supported: x")
	a.call(400, "GET "+pods+"?labelSelector=a%3D%3D%3D", "")
}

func TestFormsOfAnAnswer(t *testing.T) {
	a := start(t, cluster.Config{})
	const table = "Accept: application/json;as=Table;g=meta.k8s.io;v=v1"
	a.call(201, "POST "+configMaps, "metadata: {name: a}\ndata: {key: "+strings.Repeat("x", 200<<10)+"}", asYAML, "Accept: application/yaml").says("\nkind: ConfigMap\n")
	a.call(200, "GET "+configMaps, "", "Accept: application/yaml").says("\nkind: ConfigMapList\n")
	a.call(200, "GET "+configMaps+"?pretty=true", "").says("\n  \"kind\": \"ConfigMapList\"")
	a.call(200, "GET "+configMaps, "", table).has("columnDefinitions.1.name", "Data", "rows.0.cells.1", "1", "rows.0.object.kind", "PartialObjectMetadata")
	a.call(200, "GET "+configMaps+"/a?includeObject=Object", "", table).has("rows.0.object.kind", "ConfigMap")
	a.call(406, "GET "+configMaps, "", "Accept: text/html")
	a.call(406, "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews", `{"spec":{"nonResourceAttributes":{"path":"/","verb":"get"}}}`, table)
	a.call(200, "GET /version", "").has("major", "1", "minor", "32")
	for path, encoding := range map[string]string{configMaps: "gzip", configMaps + "/a": "gzip", pods: ""} {
		if got := a.call(200, "GET "+path, "", "Accept-Encoding: gzip").header.Get("Content-Encoding"); got != encoding {
			t.Errorf("%s is encoded as %q, want %q", path, got, encoding)
		}
	}

	config := a.RESTConfig()
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf
	typed := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	must(typed.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "b"}}, metav1.CreateOptions{}))(t)
	list := must(typed.List(t.Context(), metav1.ListOptions{}))(t)
	partial := must(metadata.NewForConfigOrDie(config).Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace("default").List(t.Context(), metav1.ListOptions{}))(t)
	if got := fmt.Sprint(len(list.Items), len(list.Items[0].Data["key"]), len(partial.Items), partial.Items[1].Name); got != "2 204800 2b" {
		t.Errorf("protobuf gave %s", got)
	}
}

func TestBothFormsOfDiscoveryAgree(t *testing.T) {
	a := start(t, cluster.Config{})
	var listed [2]string
	for i, client := range []interface {
		ServerPreferredResources() ([]*metav1.APIResourceList, error)
	}{a.Clientset.Discovery(), a.Clientset.Discovery().WithLegacy()} {
		var lines []string
		for _, list := range must(client.ServerPreferredResources())(t) {
			for _, r := range list.APIResources {
				lines = append(lines, fmt.Sprintln(list.GroupVersion, r.Name, r.Kind, r.Namespaced, r.Verbs, r.ShortNames, r.Categories))
			}
		}
		slices.Sort(lines)
		listed[i] = strings.Join(lines, "")
	}
	if listed[0] != listed[1] || !strings.Contains(listed[0], "autoscaling/v2 horizontalpodautoscalers") {
		t.Errorf("aggregated:\n%s\nplain:\n%s", listed[0], listed[1])
	}
	const aggregated = "Accept: application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
	tag := a.call(200, "GET /apis", "", aggregated).has("kind", "APIGroupDiscoveryList").header.Get("ETag")
	a.call(304, "GET /apis", "", aggregated, "If-None-Match: "+tag)
}
