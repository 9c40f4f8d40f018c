package protocol

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

const (
	definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	openSchema  = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
)

// define returns the path of a definition once it is served. Its first version is the one that is stored.
func (a *api) define(group, kind, more string, versions ...string) string {
	a.t.Helper()
	plural := strings.ToLower(kind) + "s"
	for i := range versions {
		versions[i] = fmt.Sprintf("{served: true, storage: %t, name: %s}", i == 0, versions[i])
	}
	a.call(201, "POST "+definitions, fmt.Sprintf("{metadata: {name: %s.%s}, spec: {group: %[2]s, scope: Cluster, names: {plural: %[1]s, kind: %[3]s}, versions: [%s], %s}}",
		plural, group, kind, strings.Join(versions, ", "), more), asYAML)
	a.await(definitions+"/"+plural+"."+group, "status.conditions.1.status", "True")
	return definitions + "/" + plural + "." + group
}

func TestOpenAPIAndDiscoveryFollowDefinitions(t *testing.T) {
	a := start(t, cluster.Config{})
	published := func(want string) {
		t.Helper()
		clustertest.Eventually(t, func() error {
			var v2 struct{ Definitions map[string]struct{} }
			must(0, json.Unmarshal(a.call(200, "GET /openapi/v2", "").body, &v2))(t)
			var inOpenAPI, inDiscovery []string
			for name := range v2.Definitions {
				if name, own := strings.CutPrefix(name, "test.example."); own && !strings.HasSuffix(name, "List") {
					inOpenAPI = append(inOpenAPI, name)
				}
			}
			_, lists, err := a.Clientset.Discovery().ServerGroupsAndResources()
			for _, list := range lists {
				for _, resource := range list.APIResources {
					if strings.Contains(list.GroupVersion, ".example.test/") {
						inDiscovery = append(inDiscovery, strings.Replace(list.GroupVersion, ".example.test/", ".", 1)+"."+resource.Kind)
					}
				}
			}
			slices.Sort(inOpenAPI)
			slices.Sort(inDiscovery)
			if strings.Join(inOpenAPI, " ") != want || strings.Join(inDiscovery, " ") != want {
				return fmt.Errorf("OpenAPI has %v and discovery %v, want %s", inOpenAPI, inDiscovery, want)
			}
			return err
		})
	}
	widgets := a.define("a.example.test", "Widget", "", "v1, "+openSchema, "v2, "+openSchema)
	a.define("a.example.test", "Gadget", "", "v1, "+openSchema)
	other := a.define("b.example.test", "Widget", "", "v1, "+openSchema)
	published("a.v1.Gadget a.v1.Widget a.v2.Widget b.v1.Widget")
	a.call(200, "PATCH "+widgets, `[{"op":"replace","path":"/spec/versions/1/name","value":"v3"}]`, asJSONPatch)
	a.call(200, "DELETE "+other, "")
	published("a.v1.Gadget a.v1.Widget a.v3.Widget")
	a.call(200, "PATCH "+widgets, `[{"op":"replace","path":"/spec/versions/1/served","value":false}]`, asJSONPatch)
	published("a.v1.Gadget a.v1.Widget")
}

func TestStrictValidationOfOpenObjects(t *testing.T) {
	a := start(t, cluster.Config{})
	a.define("example.test", "Widget", "", `v1, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true,
  properties: {template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}}}}}}`)
	const apply, head = "PATCH /apis/example.test/v1/widgets/w?fieldManager=m&fieldValidation=Strict", "apiVersion: example.test/v1\nkind: Widget\n"
	const template = "spec: {template: {apiVersion: v1, kind: Pod, metadata: {odd: 1}}}"
	a.call(400, apply, head+"metadata: {name: w}\nspec:\n  size: 1\n  size: 2\n", asApply).says(`line 6: key "size" already set in map`)
	a.call(500, apply, head+"metadata: {name: w}\nodd: 1", asApply).says(".odd: field not declared in schema")
	a.call(500, apply, head+"metadata: {name: w, odd: 1}", asApply).says(".metadata.odd: field not declared in schema")
	a.call(500, apply, head+"metadata: {name: w}\n"+template, asApply).says(".spec.template.metadata.odd: field not declared in schema")
	a.call(400, "POST /apis/example.test/v1/widgets?fieldValidation=Strict", head+"metadata: {name: w, odd: 1}\n"+template, asYAML).
		says(`unknown field "metadata.odd"`).says(`unknown field "spec.template.metadata.odd"`)
	a.call(201, apply, head+"metadata: {name: w}\nspec: {anything: [1]}", asApply).has("spec.anything", "[1]")
	a.call(400, "POST "+deployments+"?fieldValidation=Strict", `{"metadata":{"name":"d","odd":1},"spec":{"replicas":1,"replicas":2,"even":2}}`).
		says(`strict decoding error: unknown field "metadata.odd", duplicate field "spec.replicas", unknown field "spec.even"`)
}

// renameField converts between versions that each name their one field after themselves.
func renameField(w http.ResponseWriter, r *http.Request) {
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range review.Request.Objects {
		var obj map[string]any
		_ = json.Unmarshal(raw.Raw, &obj) // a failure shows in the result
		to := review.Request.DesiredAPIVersion
		obj[path.Base(to)], obj["apiVersion"] = obj[path.Base(obj["apiVersion"].(string))], to
		converted, _ := json.Marshal(obj)
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Raw: converted})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review)
}

func TestFieldSelectorsReachAcrossConvertedVersions(t *testing.T) {
	a := start(t, cluster.Config{})
	converter := httptest.NewTLSServer(http.HandlerFunc(renameField))
	t.Cleanup(converter.Close)
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: converter.Certificate().Raw}))
	const version = "%s, selectableFields: [{jsonPath: .%[1]s}], schema: {openAPIV3Schema: {type: object, properties: {%[1]s: {type: string}}}}"
	definition := a.define("example.test", "Widget",
		fmt.Sprintf("conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s}}}", converter.URL, authority),
		fmt.Sprintf(version, "v1"), fmt.Sprintf(version, "v2"))
	const v1, v2 = "/apis/example.test/v1/widgets", "/apis/example.test/v2/widgets"
	create := func(name, colour string) {
		a.call(201, "POST "+v1, fmt.Sprintf("{apiVersion: example.test/v1, kind: Widget, metadata: {name: %s}, v1: %s}", name, colour), asYAML)
	}
	create("a", "red")
	create("b", "blue")
	a.call(200, "PATCH "+definition, `[{"op":"replace","path":"/spec/versions/0/storage","value":false},{"op":"replace","path":"/spec/versions/1/storage","value":true}]`, asJSONPatch).
		has("status.storedVersions", "[v1 v2]")
	<-a.Idle()
	create("c", "red")
	a.call(200, "GET "+v2, "").has("items.0.v2", "red", "items.1.v2", "blue", "items.2.v2", "red", "items.0.apiVersion", "example.test/v2")
	listed := a.call(200, "GET "+v1+"?fieldSelector=v1%3Dred", "").has("items.#", "2")
	a.call(400, "GET "+v1+"?fieldSelector=v2%3Dred", "").says("field label not supported: v2")

	next := a.watch(v2 + "?watch=1&fieldSelector=v2%3Dred&resourceVersion=" + listed.version())
	a.call(200, "PATCH "+v1+"/a", `{"v1":"blue"}`, asMerge)
	next().has("type", "DELETED", "object.metadata.name", "a")
	a.call(200, "PATCH "+v2+"/b", `{"v2":"red"}`, asMerge)
	next().has("type", "ADDED", "object.metadata.name", "b")
	a.call(200, "PATCH "+v1+"/b", `{"metadata":{"labels":{"a":"b"}}}`, asMerge)
	next().has("type", "MODIFIED", "object.v2", "red")
	a.call(200, "DELETE "+v1+"?fieldSelector=v1%3Dred", "")
	next().has("type", "DELETED")
	next().has("type", "DELETED")
	a.call(200, "GET "+v2, "").has("items.#", "1", "items.0.metadata.name", "a")
}
