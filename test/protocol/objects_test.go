package protocol

import (
	"crypto/ed25519"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

func TestAnEventIsOneObjectInTwoGroups(t *testing.T) {
	a := start(t, cluster.Config{})
	const core, newer = "/api/v1/namespaces/default/events", "/apis/events.k8s.io/v1/namespaces/default/events"
	const series = `{"series":{"count":%d,"lastObservedTime":"2020-01-01T00:00:01.000000Z"}}`
	a.call(201, "POST "+newer, `{metadata: {name: e}, regarding: {namespace: default}, eventTime: "2020-01-01T00:00:00.000000Z",
  type: Normal, reason: Tested, action: Test, note: hello, reportingController: tester, reportingInstance: one}`, asYAML)
	a.call(200, "GET "+newer+"?fieldSelector=reportingController%3Dtester", "").has("items.0.note", "hello")
	a.call(200, "GET "+core+"?fieldSelector=source%3Dtester", "").has("items.0.message", "hello")
	a.call(200, "GET "+core+"?fieldSelector=source%3Dother", "").has("items.#", "0")
	a.call(200, "PATCH "+newer+"/e", fmt.Sprintf(series, 2), asStrategic).has("series.count", "2")
	a.call(200, "PATCH "+core+"/e", fmt.Sprintf(series, 3), asStrategic)
	a.call(200, "PATCH "+core+"/e", `{"message":"changed"}`, asStrategic)
	a.call(200, "GET "+newer+"/e", "").has("series.count", "3", "note", "changed")
}

func TestImmutableDataKeepsOnlyItsMetadataOpen(t *testing.T) {
	a := start(t, cluster.Config{})
	for _, collection := range []string{configMaps, "/api/v1/namespaces/default/secrets"} {
		a.call(422, "POST "+collection, `{"metadata":{"name":"a"},"data":{"":"YQ=="}}`)
		a.call(201, "POST "+collection, `{"metadata":{"name":"a"},"data":{"key":"YQ=="}}`)
		a.call(200, "PATCH "+collection+"/a", `{"data":{"key":"Yg=="},"immutable":true}`, asMerge)
		a.call(422, "PATCH "+collection+"/a", `{"data":{"key":"Yw=="}}`, asMerge).says("field is immutable when `immutable` is set")
		a.call(422, "PATCH "+collection+"/a", `{"immutable":false}`, asMerge)
		a.call(200, "PATCH "+collection+"/a", `{"metadata":{"labels":{"a":"b"}}}`, asMerge).has("data.key", "Yg==")
		a.call(200, "DELETE "+collection+"/a", "")
	}
}

func TestApprovalIsASubresourceOfItsOwn(t *testing.T) {
	a := start(t, cluster.Config{})
	const requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	a.call(201, "POST "+requests, `{"metadata":{"name":"r"},"spec":{"signerName":"example.com/own","usages":["client auth"],"request":"`+signingRequest(t)+`"}}`)
	const approve = `{"status":{"conditions":[{"type":"Approved","status":"True"}]}}`
	a.call(200, "PATCH "+requests+"/r", approve, asMerge).has("status.conditions.#", "0")
	a.call(200, "PATCH "+requests+"/r/approval", approve, asMerge).has("status.conditions.0.type", "Approved")
	a.call(200, "PUT "+requests+"/r/approval", string(a.call(200, "GET "+requests+"/r/approval", "").body)).has("status.conditions.0.type", "Approved")
}

func signingRequest(t *testing.T) string {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	return base64.StdEncoding.EncodeToString(must(cert.MakeCSR(key, &pkix.Name{CommonName: "jo"}, nil, nil))(t))
}

func TestANamespaceTakesFinalizersOfOthers(t *testing.T) {
	a := start(t, cluster.Config{})
	a.call(201, "POST /api/v1/namespaces", `{"metadata":{"name":"n"}}`).has("spec.finalizers", "[kubernetes]", "status.phase", "Active")
	for _, finalizers := range []string{"[kubernetes, example.com/own]", "[kubernetes]"} {
		a.call(200, "PUT /api/v1/namespaces/n/finalize", "{metadata: {name: 'n'}, spec: {finalizers: "+finalizers+"}}", asYAML)
		a.call(200, "GET /api/v1/namespaces/n", "").has("spec.finalizers", strings.ReplaceAll(finalizers, ",", ""))
	}
}

func TestAWatcherSeesAPodGoWithItsGracePeriod(t *testing.T) {
	a := start(t, cluster.Config{Controllers: []string{"*"}, SimNodes: 1})
	<-a.Idle()
	a.call(201, "POST "+pods, pod("p", ""))
	a.await(pods+"/p", "status.phase", "Running")
	next := a.watch(pods + "?watch=1&resourceVersion=" + a.call(200, "GET "+pods, "").version())
	a.call(200, "DELETE "+pods+"/p?gracePeriodSeconds=20", "")
	event := next().has("type", "MODIFIED", "object.metadata.deletionGracePeriodSeconds", "20")
	for event.at("type") != "DELETED" {
		event = next()
	}
	event.says(`"deletionTimestamp"`).has("object.spec.terminationGracePeriodSeconds", "30", "object.status.phase", "Succeeded")
}

func TestLeaseCandidatesAreServedOnlyAtV1alpha2(t *testing.T) {
	a := start(t, cluster.Config{Release: release.Options{
		FeatureGates: map[string]bool{"CoordinatedLeaderElection": true}, RuntimeConfig: map[string]string{"api/all": "true"},
	}})
	const candidates = "/apis/coordination.k8s.io/%s/namespaces/default/leasecandidates"
	a.call(201, "POST "+fmt.Sprintf(candidates, "v1alpha2"),
		`{"metadata":{"name":"c"},"spec":{"leaseName":"l","binaryVersion":"1.32.0","emulationVersion":"1.32.0","strategy":"OldestEmulationVersion"}}`)
	a.call(200, "GET "+fmt.Sprintf(candidates, "v1alpha2"), "").has("items.0.spec.leaseName", "l")
	a.call(404, "GET "+fmt.Sprintf(candidates, "v1alpha1"), "")
}

func TestAResizeOnTheMainRouteIsSentToItsSubresource(t *testing.T) {
	a := start(t, cluster.Config{Controllers: []string{}})
	a.call(201, "POST /api/v1/namespaces/default/serviceaccounts", `{"metadata":{"name":"default"}}`)
	a.call(201, "POST "+pods, `{"metadata":{"name":"p"},"spec":{"containers":[{"name":"c","image":"i","resources":{"requests":{"cpu":1}}}]}}`)
	const larger = `{"spec":{"containers":[{"name":"c","resources":{"requests":{"cpu":2}}}]}}`
	a.call(422, "PATCH "+pods+"/p", larger, asStrategic).says("use --subresource=resize")
	a.call(200, "PATCH "+pods+"/p/resize", larger, asStrategic)
	a.call(200, "GET "+pods+"/p/resize", "").has("spec.containers.0.resources.requests.cpu", "2")
}
