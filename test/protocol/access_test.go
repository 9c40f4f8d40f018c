package protocol

import (
	"strconv"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
)

func TestOnlyHealthAndVersionAreOpen(t *testing.T) {
	admin := start(t, cluster.Config{})
	stranger := admin.with(rest.AnonymousClientConfig(admin.RESTConfig()))
	open := map[string]bool{"/healthz": true, "/livez": true, "/readyz": true, "/version": true}
	paths := admin.call(200, "GET /", "")
	for i := range must(strconv.Atoi(paths.at("paths.#")))(t) {
		if path := paths.at("paths." + strconv.Itoa(i)); open[path] {
			stranger.call(200, "GET "+path, "")
		} else {
			stranger.call(403, "GET "+path, "")
		}
	}
	for _, path := range []string{"/", configMaps, pods + "/p/log", "/openapi/v2", "/healthz/../metrics", "/version/../api"} {
		stranger.call(403, "GET "+path, "")
	}
	stranger.call(401, "GET /version", "", "Authorization: Bearer guess")

	forged := must(must(pki.LoadAuthority("", "ca"))(t).IssueClient("admin", "system:masters"))(t)
	config := admin.RESTConfig()
	config.CertData, config.KeyData = forged.Certificate, forged.Key
	admin.with(config).call(401, "GET "+configMaps, "")
	admin.with(must(admin.RESTConfigFor("jo"))(t)).call(403, "GET "+configMaps, "").
		says(`User "jo" cannot list resource "configmaps" in API group "" in the namespace "default"`)
}

func TestATokenDiesWithItsPod(t *testing.T) {
	admin := start(t, cluster.Config{})
	stranger := admin.with(rest.AnonymousClientConfig(admin.RESTConfig()))
	bearer := func(spec string) string {
		return "Authorization: Bearer " + admin.call(201, "POST /api/v1/namespaces/default/serviceaccounts/default/token", `{"spec":{`+spec+`}}`).at("status.token")
	}
	admin.call(201, "POST "+pods, pod("p", ""))
	bound := bearer(`"boundObjectRef":{"apiVersion":"v1","kind":"Pod","name":"p"}`)
	stranger.call(200, "GET /api", "", bound)
	stranger.call(403, "GET "+pods, "", bound).says("system:serviceaccount:default:default")
	stranger.call(401, "GET /api", "", bearer(`"audiences":["elsewhere"]`))
	admin.call(200, "DELETE "+pods+"/p", "")
	stranger.call(401, "GET /api", "", bound)
}
