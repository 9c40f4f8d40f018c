package protocol

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

const apiServices = "/apis/apiregistration.k8s.io/v1/apiservices"

func (a *api) await(path, field, want string) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		got := answer{t: a.t, request: path, body: must(io.ReadAll(a.open("GET "+path, "").Body))(a.t)}
		if got.at(field) != want {
			return fmt.Errorf("%s is not %q in %s", field, want, got.body)
		}
		return nil
	})
}

// startExtension serves extra.example.test/v1 to whoever has a certificate from the cluster's front proxy authority.
// It has one part in the namespace team, until it notes a request for that.
func startExtension(a *api, deletedBy *atomic.Pointer[string]) (port int) {
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM([]byte(a.call(200, "GET /api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication", "").at("data.requestheader-client-ca-file")))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/apis/extra.example.test/v1":
			fmt.Fprint(w, `{"resources":[{"name":"things","kind":"Thing","verbs":["list"]},{"name":"parts","kind":"Part","namespaced":true,"verbs":["list","delete"]}]}`)
		case "/apis/extra.example.test/v1/namespaces/team/parts/p":
			deletedBy.Store(new(r.Method + " by " + r.Header.Get("X-Remote-User")))
			fmt.Fprint(w, `{"kind":"Status","apiVersion":"v1","status":"Success"}`)
		case "/apis/extra.example.test/v1/namespaces/team/parts":
			items := `{"metadata":{"name":"p"}}`
			if deletedBy.Load() != nil {
				items = ""
			}
			fmt.Fprintf(w, `{"kind":"PartList","apiVersion":"extra.example.test/v1","items":[%s]}`, items)
		case "/apis/extra.example.test/v1/moved":
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		default:
			fmt.Fprintf(w, `{"user":%q,"groups":"%v","query":%q}`, r.Header.Get("X-Remote-User"), sets.List(sets.New(r.Header["X-Remote-Group"]...)), r.URL.RawQuery)
		}
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted}
	server.StartTLS()
	a.t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

func TestAnAPIServiceIsServedWhileItsBackendAnswers(t *testing.T) {
	a := start(t, cluster.Config{Controllers: []string{"namespace-controller"}})
	var deletedBy atomic.Pointer[string]
	const service, things, reason = apiServices + "/v1.extra.example.test", "GET /apis/extra.example.test/v1/things", "status.conditions.0.reason"
	a.call(201, "POST "+apiServices, fmt.Sprintf(`{"metadata":{"name":"v1.extra.example.test"},"spec":{"group":"extra.example.test","version":"v1",
		"groupPriorityMinimum":100,"versionPriority":1,"insecureSkipTLSVerify":true,"service":{"namespace":"default","name":"extra","port":%d}}}`, startExtension(a, &deletedBy)))
	a.await(service, reason, "ServiceNotFound")
	a.call(503, things, "")

	a.call(201, "POST /api/v1/namespaces/default/services", `{"metadata":{"name":"extra"},"spec":{"type":"ExternalName","externalName":"localhost"}}`)
	a.await(service, reason, "Passed")
	a.call(200, things+"?limit=1", "", "X-Remote-User: forged", "X-Remote-Group: forged").
		has("user", "kubernetes-admin", "groups", "[system:authenticated system:masters]", "query", "limit=1")
	a.call(503, "GET /apis/extra.example.test/v1/moved", "").says("redirect")
	a.call(200, "GET /apis", "", "Accept: application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList").says(`"resource":"things"`)
	a.call(200, "GET /openapi/v3", "").says("/openapi/v3/apis/extra.example.test/v1").says("/openapi/v3/apis/apps/v1")
	a.with(must(a.RESTConfigFor("jo"))(t)).call(403, things, "")

	a.call(201, "POST /api/v1/namespaces", `{"metadata":{"name":"team"}}`)
	a.call(200, "DELETE /api/v1/namespaces/team", "")
	a.await("/api/v1/namespaces/team", "reason", "NotFound")
	if got := ptr.Deref(deletedBy.Load(), ""); got != "DELETE by system:serviceaccount:kube-system:namespace-controller" {
		t.Errorf("as its namespace went, the part got %q", got)
	}

	a.call(200, "DELETE "+service, "")
	a.await("/apis", "groups.20.name", "")
	a.call(404, things, "")
}

func TestTheClusterKeepsItsOwnObjects(t *testing.T) {
	a := start(t, cluster.Config{})
	for path, field := range map[string][2]string{
		apiServices + "/v1.apps":                         {"status.conditions.0.reason", "Local"},
		"/api/v1/namespaces/default/services/kubernetes": {"spec.clusterIP", "10.96.0.1"},
	} {
		a.await(path, field[0], field[1])
		a.call(200, "DELETE "+path, "")
		a.await(path, field[0], field[1])
	}
	a.call(200, "GET /api/v1/namespaces/kube-system/configmaps/kube-apiserver-legacy-service-account-token-tracking", "").says(`"since":"20`)
	a.call(200, "GET /api/v1/namespaces", "").has("items.#", "4")
	a.call(200, "GET /apis/scheduling.k8s.io/v1/priorityclasses/system-node-critical", "").has("value", "2000001000")
}

func TestProxiesRefuseWhatTheyCannotOrMustNotReach(t *testing.T) {
	a := start(t, cluster.Config{})
	a.call(201, "POST "+pods, pod("p", ""))
	a.call(204, "GET "+pods+"/p/log", "")
	a.call(400, "GET "+pods+"/p/log?container=x", "").says("container x is not valid for pod p")
	a.call(422, "GET "+pods+"/p/log?stream=Stdout&tailLines=1", "")
	a.call(200, "PATCH "+pods+"/p/status", `{"status":{"podIP":"127.0.0.1"}}`, asMerge)
	a.call(400, "GET "+pods+"/p/proxy/", "").says("address not allowed")
	a.call(404, "GET /api/v1/namespaces/default/services/absent/proxy/", "").says(`services "absent" not found`)
	a.call(503, "GET /api/v1/namespaces/default/services/kubernetes:81/proxy/", "").says("no service port 81")
}
