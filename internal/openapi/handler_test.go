package openapi

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/openapi3"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/util/proto"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/builtin"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

func builtinHandler(t testing.TB, options release.Options) http.Handler {
	r := newRelease(t, options)
	var served []*kinds.Kind
	for _, kind := range builtin.Kinds() {
		if r.Serves(kind.GroupVersionResource(), "") {
			served = append(served, kind)
		}
	}
	return NewHandler(r, func() []*kinds.Kind { return served })
}

func get(h http.Handler, url string, headers ...string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(http.MethodGet, url, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	h.ServeHTTP(answer, request)
	return answer
}

func documentURLs(t *testing.T, h http.Handler) map[string]string {
	var index struct {
		Paths map[string]struct{ ServerRelativeURL string }
	}
	if err := json.Unmarshal(get(h, v3Path).Body.Bytes(), &index); err != nil {
		t.Fatal(err)
	}
	urls := map[string]string{}
	for path, entry := range index.Paths {
		urls[path] = entry.ServerRelativeURL
	}
	return urls
}

func TestClientGoReadsBothVersions(t *testing.T) {
	server := httptest.NewServer(builtinHandler(t, release.Options{}))
	defer server.Close()
	client := clientdiscovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL})

	v2, err := client.OpenAPISchema() // as protobuf
	if err != nil {
		t.Fatal(err)
	}
	models, err := proto.NewOpenAPIData(v2)
	if err != nil {
		t.Fatal(err)
	}
	fields := models.LookupModel("io.k8s.api.core.v1.PodSpec").(*proto.Kind).Fields
	if fields["containers"].GetExtensions()["x-kubernetes-patch-merge-key"] != "name" || fields["hostnameOverride"] != nil {
		t.Errorf("PodSpec has %v", fields)
	}

	v3, err := openapi3.NewRoot(client.OpenAPIV3()).GVSpec(schema.GroupVersion{Group: "apps", Version: "v1"})
	if err != nil {
		t.Fatal(err)
	}
	patch := v3.Paths.Paths["/apis/apps/v1/namespaces/{namespace}/deployments/{name}"].Patch
	var parameters []string
	for _, p := range patch.Parameters {
		parameters = append(parameters, p.Name)
	}
	if got := strings.Join(parameters, " "); got != "dryRun fieldManager fieldValidation force" {
		t.Errorf("a patch takes %s", got)
	}
	if patch.OperationId != "patchAppsV1NamespacedDeployment" || patch.RequestBody.Content["application/strategic-merge-patch+json"] == nil {
		t.Errorf("the patch is %+v", patch)
	}
}

func TestEveryReferenceResolves(t *testing.T) {
	h := builtinHandler(t, release.Options{RuntimeConfig: map[string]string{"api/all": "true"}})
	urls := documentURLs(t, h)
	urls["v2"] = v2Path
	reference := regexp.MustCompile(`"\$ref":"#/([^"]*)"`)
	for name, url := range urls {
		text := get(h, url).Body.Bytes()
		var document object
		if err := json.Unmarshal(text, &document); err != nil {
			t.Fatalf("%s: %v: %.200s", name, err, text)
		}
		for _, match := range reference.FindAllSubmatch(text, -1) {
			target := document
			for step := range strings.SplitSeq(string(match[1]), "/") {
				target, _ = target[step].(object)
			}
			if target == nil {
				t.Fatalf("%s: %s leads nowhere", name, match[1])
			}
		}
	}
}

func TestCaching(t *testing.T) {
	h := builtinHandler(t, release.Options{})
	urls := documentURLs(t, h)
	withoutSecrets := documentURLs(t, builtinHandler(t, release.Options{RuntimeConfig: map[string]string{"v1/secrets": "false"}}))
	if urls["api/v1"] == withoutSecrets["api/v1"] || urls["apis/apps/v1"] != withoutSecrets["apis/apps/v1"] {
		t.Error("a hash must change with its document, and with nothing else")
	}
	first := get(h, urls["api/v1"], "Accept-Encoding", "gzip")
	if first.Header().Get("Content-Encoding") != "gzip" || !strings.Contains(first.Header().Get("Cache-Control"), "immutable") {
		t.Errorf("got %v", first.Header())
	}
	for want, answer := range map[int]*httptest.ResponseRecorder{
		http.StatusOK:               get(h, urls["apis/apps/v1"], "Accept", "application/com.github.proto-openapi.spec.v3@v1.0+protobuf"),
		http.StatusNotModified:      get(h, urls["api/v1"], "If-None-Match", first.Header().Get("ETag")),
		http.StatusMovedPermanently: get(h, withoutSecrets["api/v1"]),
		http.StatusNotAcceptable:    get(h, v2Path, "Accept", "text/html"),
		http.StatusNotFound:         get(h, v3Path+"/apis/example.com/v1"),
	} {
		if answer.Code != want {
			t.Errorf("got %d, want %d: %.200s", answer.Code, want, answer.Body)
		}
	}
}
