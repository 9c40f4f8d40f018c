package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

// A specimen is an entry of testdata/lifecycles.yaml, which explains it.
type specimen struct {
	Name   string
	Object json.RawMessage
	Status string
	Marks  []string
	Reset  bool
}

// TestEveryVerbOfEachKind runs beside all controllers, which must leave alone what a client has written.
func TestEveryVerbOfEachKind(t *testing.T) {
	all := start(t, cluster.Config{Controllers: []string{"*"}, SimNodes: 1})
	<-all.Idle()
	var specimens map[string]specimen
	must(0, yaml.UnmarshalStrict(must(os.ReadFile("testdata/lifecycles.yaml"))(t), &specimens))(t)
	for resource, s := range specimens {
		t.Run(resource, func(t *testing.T) {
			s.Object = []byte(strings.ReplaceAll(string(s.Object), "REQUEST", signingRequest(t)))
			newLife(&api{Cluster: all.Cluster, t: t, http: all.http}, resource, s).live()
		})
	}
}

// A life is that of three objects of one kind, of which a label chooses the first two.
type life struct {
	*api
	specimen
	root, resource, collection string
	served                     []metav1.APIResource
}

const chosenOnes = "?labelSelector=chosen%3Dyes"

func newLife(a *api, resource string, s specimen) *life {
	groupVersion := path.Dir(resource)
	l := &life{api: a, specimen: s, root: "/api/v1", resource: path.Base(resource)}
	if group := path.Dir(groupVersion); group != "." {
		l.root = "/apis/" + groupVersion
		a.call(200, "GET /apis", "").says(`"groupVersion":"` + groupVersion + `"`)
		a.call(200, "GET /apis/"+group, "").has("preferredVersion.groupVersion", groupVersion)
	}
	l.served = must(a.Clientset.Discovery().ServerResourcesForGroupVersion(groupVersion))(a.t).APIResources
	if l.collection = l.root + "/" + l.resource; l.describe("").Namespaced {
		l.collection = l.root + "/namespaces/default/" + l.resource
	}
	return l
}

// describe returns the zero value for a subresource that discovery does not list.
func (l *life) describe(subresource string) metav1.APIResource {
	if i := slices.IndexFunc(l.served, func(r metav1.APIResource) bool { return r.Name == path.Join(l.resource, subresource) }); i >= 0 {
		return l.served[i]
	}
	return metav1.APIResource{}
}

func (l *life) live() {
	next := l.watch(l.collection + chosenOnes + "&watch=1&resourceVersion=" + l.call(200, "GET "+l.collection, "").version())
	first, second, other := l.create("first", "yes"), l.create("second", "yes"), l.create("other", "no")
	l.call(200, "GET "+l.root+"/"+l.resource+chosenOnes, "").has("items.#", "2", "items.0.metadata.name", path.Base(first))

	l.call(200, "PATCH "+first, `{"metadata":{"labels":{"merged":"1"}}}`, asMerge)
	l.call(200, "PATCH "+first, `{"metadata":{"labels":{"strategic":"2"}}}`, asStrategic)
	l.call(200, "PATCH "+first, `[{"op":"add","path":"/metadata/labels/edited","value":"3"}]`, asJSONPatch)
	l.replace(first, `"edited":"3"`, `"edited":"4"`)
	l.call(200, "GET "+first, "").has("metadata.labels.merged", "1", "metadata.labels.strategic", "2", "metadata.labels.edited", "4")
	if l.Status != "" {
		l.changeStatus(first)
	}
	if l.describe("scale").Name != "" {
		l.scale(first)
	}

	l.call(200, "DELETE "+first+"?propagationPolicy=Background", "")
	l.await(first, "reason", "NotFound")
	if slices.Contains(l.describe("").Verbs, "deletecollection") {
		l.call(200, "DELETE "+l.collection+chosenOnes+"&propagationPolicy=Background", "")
	} else {
		l.call(200, "DELETE "+second, "")
	}
	l.await(second, "reason", "NotFound")
	l.call(200, "GET "+other, "").has("metadata.deletionTimestamp", "")
	l.call(200, "DELETE "+other+"?propagationPolicy=Background", "")
	l.checkHistory(next, path.Base(first), path.Base(second))
}

func (l *life) create(word, chosen string) (url string) {
	word += "-" + l.resource[:min(len(l.resource), 20)]
	name := word
	if l.Name != "" {
		name = strings.ReplaceAll(l.Name, "NAME", word)
	}
	var obj map[string]any
	must(0, json.Unmarshal([]byte(strings.ReplaceAll(string(l.Object), "NAME", word)), &obj))(l.t)
	obj["metadata"] = map[string]any{"name": name, "labels": map[string]string{"chosen": chosen}}
	l.call(201, "POST "+l.collection+"?fieldValidation=Strict", string(must(json.Marshal(obj))(l.t)))
	return l.collection + "/" + name
}

// replace reads an object, changes its text and puts it back, until no controller gets in between.
func (l *life) replace(url, old, wanted string) {
	l.t.Helper()
	clustertest.Eventually(l.t, func() error {
		read := l.call(200, "GET "+url, "").says(old)
		response := l.open("PUT "+url, strings.ReplaceAll(string(read.body), old, wanted))
		body := must(io.ReadAll(response.Body))(l.t)
		if response.StatusCode == http.StatusConflict {
			return errors.New(string(body))
		}
		if response.StatusCode != http.StatusOK {
			l.t.Fatalf("PUT %s: %s", url, body)
		}
		answer{t: l.t, request: "PUT " + url, body: body}.says(wanted)
		return nil
	})
}

func (l *life) changeStatus(url string) {
	marks := append(l.Marks, "Patched", "Replaced")
	if verbs := fmt.Sprint(l.describe("status").Verbs); verbs != "[get patch update]" {
		l.t.Errorf("the status has the verbs %s", verbs)
	}
	<-l.Idle()
	before := l.call(200, "GET "+url, "")
	patch := must(yaml.YAMLToJSON([]byte("status: " + strings.ReplaceAll(l.Status, "MARK", marks[0]))))(l.t)
	l.call(200, "PATCH "+url+"/status", string(patch), asMerge).says(marks[0]).has("spec", before.at("spec"))
	<-l.Idle()
	if l.Reset {
		times := regexp.MustCompile(`lastTransitionTime:\S+`)
		if got, want := l.call(200, "GET "+url+"/status", "").at("status"), before.at("status"); times.ReplaceAllString(got, "") != times.ReplaceAllString(want, "") {
			l.t.Errorf("the status is %s, and was %s", got, want)
		}
		return
	}
	l.replace(url+"/status", marks[0], marks[1])
	<-l.Idle()
	l.call(200, "GET "+url, "").says(marks[1]).has("metadata.generation", before.at("metadata.generation"))
}

func (l *life) scale(url string) {
	l.await(url+"/scale", "status.replicas", "1")
	l.replace(url+"/scale", `"spec":{"replicas":1}`, `"spec":{"replicas":2}`)
	l.await(url, "status.readyReplicas", "2")
	l.call(200, "PATCH "+url+"/scale", `{"spec":{"replicas":3}}`, asStrategic).has("kind", "Scale", "spec.replicas", "3")
	l.await(url, "status.readyReplicas", "3")

	// A count that someone has falsified is put right.
	l.call(200, "PATCH "+url+"/status", `{"status":{"readyReplicas":1,"availableReplicas":1}}`, asMerge).has("status.readyReplicas", "1")
	l.await(url, "status.readyReplicas", "3")
}

func (l *life) checkHistory(next func() answer, first, second string) {
	seen, latest := map[string][]string{}, 0
	for !slices.Contains(seen[second], "DELETED") {
		event := next()
		name, version := event.at("object.metadata.name"), must(strconv.Atoi(event.at("object.metadata.resourceVersion")))(l.t)
		if version <= latest {
			l.t.Errorf("version %d came after %d", version, latest)
		}
		seen[name], latest = slices.Compact(append(seen[name], event.at("type"))), version
	}
	if len(seen) != 2 || fmt.Sprint(seen[first]) != "[ADDED MODIFIED DELETED]" || seen[second][0] != "ADDED" {
		l.t.Errorf("the watch saw %v", seen)
	}
}
