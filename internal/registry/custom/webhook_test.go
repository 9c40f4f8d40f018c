package custom

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/cert"

	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// renamer is a conversion webhook between versions that each name their one field after themselves.
type renamer struct {
	calls  atomic.Int32
	broken atomic.Bool
}

func (h *renamer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	h.calls.Add(1)
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	if h.broken.Load() {
		review.Response.Result = metav1.Status{Status: metav1.StatusFailure, Message: "out of order"}
	}
	for _, raw := range review.Request.Objects {
		obj := &unstructured.Unstructured{}
		_ = obj.UnmarshalJSON(raw.Raw) // a failure shows in the result
		from := obj.GroupVersionKind().Version
		obj.SetAPIVersion(review.Request.DesiredAPIVersion)
		if spec, ok := obj.Object["spec"].(map[string]any); ok {
			obj.Object["spec"] = map[string]any{obj.GroupVersionKind().Version: spec[from]}
		}
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: obj})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review)
}

func startWebhook(t *testing.T, handler http.Handler) (address string, caBundle []byte) {
	certificates, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"converter.tools.svc"})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(certificates, key))(t)}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, certificates
}

func convertedBy(config apiextensionsv1.WebhookClientConfig) *apiextensions.Definition {
	d := newDefinition("widgets", "Widget", "v1", "v2")
	d.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook:  &apiextensionsv1.WebhookConversion{ClientConfig: &config, ConversionReviewVersions: []string{"v1"}},
	}
	return d
}

func specField(obj object.Object, name string) string {
	value, _, _ := unstructured.NestedString(obj.(*unstructured.Unstructured).Object, "spec", name)
	return value
}

func TestConversionWebhook(t *testing.T) {
	hook := &renamer{}
	address, caBundle := startWebhook(t, hook)
	for name, config := range map[string]apiextensionsv1.WebhookClientConfig{
		"by URL":     {CABundle: caBundle, URL: &address},
		"by Service": {CABundle: caBundle, Service: &apiextensionsv1.ServiceReference{Namespace: "tools", Name: "converter"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, "")
			f.services = map[string]*url.URL{"converter": must(url.Parse(address))(t)}
			f.create(f.definitions, convertedBy(config))
			v1, v2 := f.served("widgets", "v1"), f.served("widgets", "v2")
			f.createCustom(v1, "a", map[string]any{"v1": "first"})
			if created := f.createCustom(v2, "b", map[string]any{"v2": "second"}); specField(created, "v2") != "second" {
				t.Errorf("created %v", created)
			}

			hook.calls.Store(0)
			stored, converted := must(f.All(v1, ""))(t), must(f.All(v2, ""))(t)
			if specField(stored[1], "v1") != "second" || specField(converted[0], "v2") != "first" || hook.calls.Load() != 1 {
				t.Errorf("%d calls gave %v and %v", hook.calls.Load(), stored, converted)
			}

			hook.broken.Store(true)
			defer hook.broken.Store(false)
			_, err := f.Get(t.Context(), registry.Target{Kind: v2, Name: "a"}, "")
			if err == nil || !strings.Contains(err.Error(), "conversion webhook for example.com/v1, Kind=Widget failed: out of order") {
				t.Errorf("a broken webhook gave %v", err)
			}
			if f.remove("widgets.example.com"); f.served("widgets", "v1") != nil {
				t.Error("a broken webhook held up the delete, which needs no conversion")
			}
		})
	}
}

func TestAPlaceholderCABundleDelaysEstablishing(t *testing.T) {
	address, caBundle := startWebhook(t, &renamer{})
	f := start(t, "")
	f.create(f.definitions, convertedBy(apiextensionsv1.WebhookClientConfig{URL: &address, CABundle: []byte("\n")}))
	c := apihelpers.FindCRDCondition(f.settled("widgets.example.com"), apiextensionsv1.Established)
	if c.Reason != "InvalidCABundle" || f.served("widgets", "v1") != nil {
		t.Errorf("got %+v", c)
	}
	f.change("widgets.example.com", func(d *apiextensions.Definition) { d.Spec.Conversion.Webhook.ClientConfig.CABundle = caBundle })
	if f.served("widgets", "v1") == nil {
		t.Error("it is not served with a real certificate")
	}
}
