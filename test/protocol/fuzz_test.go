package protocol

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

// startForFuzzing starts one cluster for all inputs, with the ConfigMaps a, b and c.
func startForFuzzing(f *testing.F) (*clustertest.Cluster, func(*testing.T) *api) {
	c := clustertest.Start(f, cluster.Config{Controllers: []string{"serviceaccount-controller"}, Log: slog.New(slog.DiscardHandler)})
	client, err := rest.HTTPClientFor(c.RESTConfig())
	for _, name := range []string{"a", "b", "c"} {
		if err == nil {
			_, err = c.Clientset.CoreV1().ConfigMaps("default").Create(f.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		}
	}
	if err != nil {
		f.Fatal(err)
	}
	return c, func(t *testing.T) *api { return &api{Cluster: c, t: t, http: client} }
}

// try demands an answer in JSON that no panic caused.
func (a *api) try(request, body string, headers ...string) (int, answer) {
	response := a.open(request, body, headers...)
	got := answer{t: a.t, request: request, body: must(io.ReadAll(response.Body))(a.t)}
	if !json.Valid(got.body) || response.StatusCode >= 500 && bytes.Contains(got.body, []byte("caused a panic")) {
		a.t.Fatalf("%s: %d %.500s", request, response.StatusCode, got.body)
	}
	return response.StatusCode, got
}

// Every write is a dry run, so that no input leaves a webhook or an APIService behind.
func FuzzCreate(f *testing.F) {
	c, apiFor := startForFuzzing(f)
	documents, err := manifest.Read([]string{"../parity/testdata/core.yaml", "../parity/testdata/groups.yaml", "../parity/testdata/workloads.yaml"})
	groups, discoveryErr := restmapper.GetAPIGroupResources(c.Clientset.Discovery())
	if err != nil || discoveryErr != nil {
		f.Fatal(err, discoveryErr)
	}
	var paths []string
	mapper := restmapper.NewDiscoveryRESTMapper(groups)
	for _, document := range documents {
		kind := document.Object.GroupVersionKind()
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			continue // it needs a gate
		}
		path := strings.Replace("/apis/"+kind.GroupVersion().String(), "/apis/v1", "/api/v1", 1)
		if mapping.Scope == meta.RESTScopeNamespace {
			path += "/namespaces/default"
		}
		document.Object.SetNamespace("")
		body, _ := json.Marshal(document.Object)
		f.Add(uint8(len(paths)), string(body))
		paths = append(paths, path+"/"+mapping.Resource.Resource)
	}
	f.Fuzz(func(t *testing.T, index uint8, body string) {
		a, request := apiFor(t), "POST "+paths[int(index)%len(paths)]+"?dryRun=All"
		if code, got := a.try(request, body); code == http.StatusCreated && got.at("kind") == "" {
			t.Errorf("%s: got %s", request, got.body)
		}
		a.try(request, body, "Accept: application/json;as=Table;g=meta.k8s.io;v=v1, application/json")
	})
}

func FuzzPatch(f *testing.F) {
	c, apiFor := startForFuzzing(f)
	if err := c.Clientset.AppsV1().RESTClient().Post().AbsPath(deployments).Body([]byte(deployment(""))).Do(f.Context()).Error(); err != nil {
		f.Fatal(err)
	}
	types := []string{asJSONPatch, asMerge, asStrategic, asApply}
	f.Add(uint8(0), `[{"op":"copy","from":"/spec/selector/matchLabels","path":"/metadata/labels"},{"op":"test","path":"/spec/replicas","value":1},{"op":"move","from":"/metadata/labels/a","path":"/metadata/labels/b"}]`)
	f.Add(uint8(1), `{"metadata":{"managedFields":[{}]},"spec":{"replicas":null,"template":{"spec":{"containers":[null]}}}}`)
	f.Add(uint8(2), `{"spec":{"strategy":{"$retainKeys":["type"],"type":"Recreate"},"template":{"spec":{"$setElementOrder/containers":[{"name":"c"}],"containers":[{"name":"c","$patch":"replace"}]}}},"metadata":{"$deleteFromPrimitiveList/finalizers":["a"]}}`)
	f.Add(uint8(3), "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: d}\nspec: {template: {spec: {overhead: {cpu: '1e-999999999'}}}}")
	f.Add(uint8(3), "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: d}\nspec: {template: {spec: {containers: [{name: c, ports: [{containerPort: 1}]}]}}}")
	f.Fuzz(func(t *testing.T, patchType uint8, patch string) {
		if code, got := apiFor(t).try("PATCH "+deployments+"/d?dryRun=All&fieldManager=m", patch, types[patchType%4]); code == http.StatusOK {
			got.has("kind", "Deployment", "metadata.name", "d", "metadata.namespace", "default", "spec.selector.matchLabels.a", "b")
		}
	})
}

// No token or selector reaches beyond the namespace that was authorized, or upsets the order.
func FuzzList(f *testing.F) {
	_, apiFor := startForFuzzing(f)
	f.Add(`{"v":"meta.k8s.io/v1","rv":-1,"start":"default/b"}`, "", "", "1")
	f.Add(`{"v":"meta.k8s.io/v1","rv":1,"start":"../kube-system/"}`, "a notin (b),!c,d>1", "", "-1")
	f.Add(`{"v":"meta.k8s.io/v1","rv":9223372036854775807,"start":"/"}`, "", "", "2")
	f.Add("", "", "metadata.namespace=kube-system,metadata.name!=a", "9")
	f.Fuzz(func(t *testing.T, token, labels, fields, limit string) {
		query := url.Values{"continue": {base64.RawURLEncoding.EncodeToString([]byte(token))}, "labelSelector": {labels}, "fieldSelector": {fields}, "limit": {limit}}
		code, got := apiFor(t).try("GET "+configMaps+"?timeout=10s&"+query.Encode(), "")
		var list corev1.ConfigMapList
		if code == http.StatusInternalServerError || code == http.StatusOK && json.Unmarshal(got.body, &list) != nil {
			t.Fatalf("got %s", got.body)
		}
		for i, item := range list.Items {
			if item.Namespace != "default" || i > 0 && item.Name <= list.Items[i-1].Name {
				t.Errorf("got %s", got.body)
			}
		}
	})
}

// A change to the header or the claims of a service account's token makes it worthless.
func FuzzToken(f *testing.F) {
	c, _ := startForFuzzing(f)
	var parts []string
	clustertest.Eventually(f, func() error {
		issued, err := c.Clientset.CoreV1().ServiceAccounts("default").CreateToken(f.Context(), "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		parts = strings.Split(issued.Status.Token, ".")
		return err
	})
	f.Add(uint8(0), "", "")
	f.Add(uint8(0), "ES256", "none")
	f.Add(uint8(1), `"namespace":"default"`, `"namespace":"kube-system"`)
	f.Add(uint8(1), `"https://kubernetes.default.svc.cluster.local"`, `"kubernetes/serviceaccount"`)
	f.Fuzz(func(t *testing.T, part uint8, old, replacement string) {
		changed := slices.Clone(parts)
		text := must(base64.RawURLEncoding.DecodeString(parts[part%2]))(t)
		changed[part%2] = base64.RawURLEncoding.EncodeToString(bytes.ReplaceAll(text, []byte(old), []byte(replacement)))
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: strings.Join(changed, ".")}}
		if len(review.Spec.Token) > 1<<20 {
			return
		}
		if status := must(c.Clientset.AuthenticationV1().TokenReviews().Create(t.Context(), review, metav1.CreateOptions{}))(t).Status; status.Authenticated != slices.Equal(changed, parts) {
			t.Errorf("got %+v", status)
		}
	})
}
