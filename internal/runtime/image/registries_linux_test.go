package image

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// configure reads registries.yaml from among the files.
func configure(t *testing.T, files map[string]string) (Registries, error) {
	dir := t.TempDir()
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return ReadRegistries(filepath.Join(dir, "registries.yaml"))
}

func TestAMirrorGetsItsOwnLoginAndCertificate(t *testing.T) {
	var stock http.Handler
	s, origin := newStore(t), runtimetest.Registry(t, func(registry http.Handler) http.Handler { stock = registry; return registry })
	runtimetest.Push(t, origin+"/app", imageOf(t, "original"))
	runtimetest.Push(t, origin+"/copies/app", imageOf(t, "mirrored"))
	mirror := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, _, _ := r.BasicAuth()
		if user == "pod" || r.URL.Query().Get("ns") != origin {
			t.Errorf("the mirror was asked for %s by %q", r.URL, user)
		}
		if user != "node" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		stock.ServeHTTP(w, r)
	}))
	mirror.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	mirror.StartTLS()
	defer mirror.Close()
	certificate, key, err := cert.GenerateSelfSignedCertKey("node", nil, nil)
	must(t, err)
	files := map[string]string{
		"ca": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mirror.Certificate().Raw})), "cert": string(certificate), "key": string(key),
	}
	for settings, want := range map[string]string{
		"ca_file: ca, cert_file: cert, key_file: key":                "mirrored",
		"insecure_skip_verify: true, cert_file: cert, key_file: key": "mirrored",
		"cert_file: cert, key_file: key":                             "original",
		"ca_file: ca":                                                "original",
	} {
		files["registries.yaml"] = fmt.Sprintf(`{mirrors: {"*": {endpoint: ["%s/copies"]}}, configs: {%q: {auth: {username: node, password: p}, tls: {%s}}}}`,
			mirror.URL, strings.TrimPrefix(mirror.URL, "https://"), settings)
		s.Registries, err = configure(t, files)
		must(t, err)
		_, err = s.Pull(t.Context(), origin+"/app", runtime.PullOptions{Credentials: []runtime.Credential{{Username: "pod", Password: "p"}}})
		must(t, err)
		wantContent(t, s, origin+"/app", want)
	}
}

func TestMistakesInTheRegistriesFile(t *testing.T) {
	for content, want := range map[string]string{
		`mirrors: {a: {rewrite: {}}}`:                       `unknown field "rewrite"`,
		`mirrors: {a: {endpoint: ["https://u:p@a.test"]}}`:  "a login goes under configs",
		`configs: {"https://a.test": {}}`:                   "name one host",
		`configs: {a: {tls: {ca_file: absent}}}`:            "no such file",
		`configs: {a: {tls: {ca_file: registries.yaml}}}`:   "holds no certificate",
		`configs: {a: {tls: {cert_file: registries.yaml}}}`: "give both",
	} {
		_, err := configure(t, map[string]string{"registries.yaml": content})
		wantError(t, err, want)
	}
}

func TestAnImageThatWasEverLoadedDoesNotCountAsPulled(t *testing.T) {
	s, name := newStore(t), runtimetest.Registry(t)+"/app"
	runtimetest.Push(t, name, imageOf(t, "a"))
	for _, want := range []bool{true, false} {
		image, err := s.Pull(t.Context(), name, runtime.PullOptions{})
		must(t, err)
		if image.Pulled != want {
			t.Errorf("Pulled is %v, want %v", image.Pulled, want)
		}
		must(t, load(s, runtimetest.Archive(t, imageOf(t, "a"), "mine")))
	}
}
