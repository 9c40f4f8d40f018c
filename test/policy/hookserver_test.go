package policy

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
)

type (
	request  = admissionv1.AdmissionRequest
	response = admissionv1.AdmissionResponse
)

// hook is a webhook on loopback. Its certificate is also good for the Service hook in the test's namespace.
type hook struct {
	server   *httptest.Server
	caBundle string

	mu      sync.Mutex
	reviews []admissionv1.AdmissionReview
}

// serveHook answers with what decide returns. For nil it never answers.
func serveHook(t *testing.T, decide func(*request) *response) *hook {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey("hook."+namespace+".svc", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		t.Fatal(err)
	}
	h := &hook{caBundle: base64.StdEncoding.EncodeToString(certificate)}
	h.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview // v1beta1 has the same fields
		if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &review) != nil {
			http.Error(w, "not a review", http.StatusBadRequest)
			return
		}
		h.mu.Lock()
		h.reviews = append(h.reviews, review)
		h.mu.Unlock()
		answer := decide(review.Request)
		if answer == nil {
			<-r.Context().Done()
			return
		}
		answer.UID = review.Request.UID
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: answer}) // fails only if the caller has gone
	}))
	h.server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	h.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	h.server.StartTLS()
	t.Cleanup(h.server.Close)
	return h
}

// take returns the reviews since it was last called.
func (h *hook) take() []admissionv1.AdmissionReview {
	h.mu.Lock()
	defer h.mu.Unlock()
	reviews := h.reviews
	h.reviews = nil
	return reviews
}

// configuration registers the hook by its URL. The phase is Mutating or Validating.
func (h *hook) configuration(phase, name, settings string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: %s}, webhooks: [{
		name: %[2]s.example.com, clientConfig: {url: %q, caBundle: %s}, sideEffects: None, admissionReviewVersions: [v1], %s}]}`,
		phase, name, h.server.URL, h.caBundle, settings)
}

func rule(operation, group, version, resource string) string {
	return fmt.Sprintf(`{operations: [%q], apiGroups: [%q], apiVersions: [%q], resources: [%q]}`, operation, group, version, resource)
}

func on(operation, coreResource string) string {
	return "rules: [" + rule(operation, "", "v1", coreResource) + "]"
}

func allow(*request) *response { return &response{Allowed: true} }

func deny(*request) *response { return &response{Result: &metav1.Status{Message: "no"}} }

func hang(*request) *response { return nil }

func patchWith(patch string) func(*request) *response {
	return func(*request) *response {
		return &response{Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
	}
}
