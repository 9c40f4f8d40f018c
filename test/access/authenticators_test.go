package access

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	jose "gopkg.in/go-jose/go-jose.v2"
	"gopkg.in/go-jose/go-jose.v2/jwt"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/auth"
	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

const (
	authentication = "apiVersion: apiserver.config.k8s.io/v1beta1\nkind: AuthenticationConfiguration\n"
	whoAmI         = "POST /apis/authentication.k8s.io/v1/selfsubjectreviews"
	bearer         = "Authorization: Bearer "
)

func holding(t *testing.T, c *clustertest.Cluster, credentials pki.Credentials) caller {
	config := c.RESTConfig()
	config.CertData, config.KeyData = credentials.Certificate, credentials.Key
	return callerOf(t, config)
}

func TestCertificatesTokensAndProxies(t *testing.T) {
	t.Parallel()
	users, proxies := must(pki.LoadAuthority("", "users"))(t), must(pki.LoadAuthority("", "proxies"))(t)
	c := clustertest.Start(t, cluster.Config{Authentication: auth.AuthenticationOptions{
		Anonymous: new(false), ClientCAFile: file(t, string(users.PEM)), TokenFile: file(t, "\ufefflisted,al,7,\"a,b\"\r\n"),
		Proxy: auth.FrontProxy{ClientCAFile: file(t, string(proxies.PEM)), AllowedNames: []string{"proxy"}, UserHeaders: []string{"X-User"}},
		WebhookConfigFile: webhook(t, func(_ *http.Request, review *authenticationv1.TokenReview) {
			review.Status.Authenticated, review.Status.User.Username = review.Spec.Token == "remote", "bo"
		}),
	}})
	nobody := stranger(t, c)
	nobody.expect(401, "GET /healthz", "")
	nobody.expect(401, "GET /api", "", bearer+"guess")
	nobody.expect(401, "GET /api", "", "X-User: cy")
	contains(t, nobody.expect(201, whoAmI, "{}", bearer+"listed"), `"username":"al","uid":"7","groups":["a","b","system:authenticated"]`)
	contains(t, nobody.expect(201, whoAmI, "{}", bearer+"remote"), `"username":"bo"`)
	contains(t, holding(t, c, must(users.IssueClient("jo"))(t)).expect(201, whoAmI, "{}", "X-User: cy"), `"username":"jo"`)
	contains(t, holding(t, c, must(proxies.IssueClient("proxy"))(t)).expect(201, whoAmI, "{}", "X-User: cy"), `"username":"cy"`)
	holding(t, c, must(proxies.IssueClient("other"))(t)).expect(401, "GET /api", "", "X-User: cy")

	config := c.RESTConfig()
	config.CertData, config.KeyData, config.NextProtos = nil, nil, []string{"http/1.1"}
	contains(t, callerOf(t, config).expect(403, "GET /api/v1/pods", "", "Connection: Upgrade", "Upgrade: websocket",
		"Sec-WebSocket-Protocol: v5.channel.k8s.io, base64url.bearer.authorization.k8s.io."+base64.RawURLEncoding.EncodeToString([]byte("listed"))), `User \"al\"`)

	rsaOnly := &tls.Config{InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384}}
	if connection, err := tls.Dial("tcp", strings.TrimPrefix(c.URL(), "https://"), rsaOnly); err == nil {
		t.Errorf("RSA key exchange was accepted (closing: %v)", connection.Close())
	}
}

func TestJWTIssuersAndAnonymousPaths(t *testing.T) {
	t.Parallel()
	key := must(pki.LoadKey("", "issuer"))(t)
	issuer := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"issuer": "https://" + r.Host, "jwks_uri": "https://" + r.Host, "keys": []jose.JSONWebKey{{Key: key.Public()}}})
	}))
	t.Cleanup(issuer.Close)
	token := func(audience string) string {
		signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil))(t)
		return bearer + must(jwt.Signed(signer).Claims(jwt.Claims{Issuer: issuer.URL, Subject: "jo", Audience: []string{audience}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}).CompactSerialize())(t)
	}
	config := func(audience string) string {
		return authentication + fmt.Sprintf(`anonymous: {enabled: true, conditions: [{path: /livez}]}
jwt: [{issuer: {url: %q, audiences: [%s], certificateAuthority: %q}, claimMappings: {username: {expression: "'oidc:' + claims.sub"}}}]`,
			issuer.URL, audience, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}))
	}
	path := file(t, config("one"))
	nobody := stranger(t, clustertest.Start(t, cluster.Config{Authentication: auth.AuthenticationOptions{ConfigFile: path}}))
	nobody.expect(200, "GET /livez", "")
	nobody.expect(401, "GET /healthz", "")
	eventually(nobody, 200, "GET /api", token("one"))
	contains(t, nobody.expect(201, whoAmI, "{}", token("one")), `"username":"oidc:jo"`)
	nobody.expect(401, "GET /api", "", token("two"))
	replace(t, path, config("two"))
	eventually(nobody, 200, "GET /api", token("two"))
	nobody.expect(401, "GET /api", "", token("one"))
}

func TestServiceAccountTokens(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{Authentication: auth.AuthenticationOptions{Issuers: []string{"https://issuer.example"}, Audiences: []string{"api"}}})
	admin, nobody := callerOf(t, c.RESTConfig()), stranger(t, c)
	const accounts, secrets = "/api/v1/namespaces/default/serviceaccounts", "/api/v1/namespaces/default/secrets"
	admin.expect(201, "POST "+accounts, "metadata: {name: bot}")
	token := must(c.Clientset.CoreV1().ServiceAccounts("default").CreateToken(t.Context(), "bot", &authenticationv1.TokenRequest{}, metav1.CreateOptions{}))(t).Status.Token
	contains(t, nobody.expect(200, "GET /.well-known/openid-configuration", "", bearer+token), `"issuer":"https://issuer.example"`, c.URL()+"/openid/v1/jwks")
	var keys jose.JSONWebKeySet
	must(0, json.Unmarshal([]byte(nobody.expect(200, "GET /openid/v1/jwks", "", bearer+token)), &keys))(t)
	var claims jwt.Claims
	must(0, must(jwt.ParseSigned(token))(t).Claims(&keys, &claims))(t)
	must(0, claims.Validate(jwt.Expected{Issuer: "https://issuer.example", Audience: []string{"api"}}))(t)
	const review = "POST /apis/authentication.k8s.io/v1/tokenreviews"
	contains(t, admin.expect(201, review, "spec: {token: "+token+"}"), `"authenticated":true`, `"audiences":["api"]`)
	contains(t, admin.expect(201, review, "spec: {audiences: [other], token: "+token+"}"), "is invalid for the target audiences")

	admin.expect(201, "POST "+secrets, "{metadata: {name: s, annotations: {kubernetes.io/service-account.name: bot}}, type: kubernetes.io/service-account-token}")
	clustertest.Eventually(t, func() error {
		if token = string(must(c.Clientset.CoreV1().Secrets("default").Get(t.Context(), "s", metav1.GetOptions{}))(t).Data["token"]); token == "" {
			return errors.New("the Secret has no token")
		}
		return nil
	})
	contains(t, nobody.expect(201, whoAmI, "{}", bearer+token), "system:serviceaccount:default:bot")
	admin.expect(200, "DELETE "+accounts+"/bot", "")
	nobody.expect(401, "GET /api", "", bearer+token)
	eventually(admin, 404, "GET "+secrets+"/s")
}

func TestAPodsTokenNamesItsNode(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{Controllers: []string{}})
	admin := callerOf(t, c.RESTConfig())
	admin.expect(201, "POST /api/v1/namespaces/default/serviceaccounts", "metadata: {name: default}")
	admin.expect(201, "POST /api/v1/nodes", "metadata: {name: deck}")
	admin.expect(201, "POST /api/v1/namespaces/default/pods", "{metadata: {name: p}, spec: {nodeName: deck, containers: [{name: c, image: i}]}}")
	node := must(c.Clientset.CoreV1().Nodes().Get(t.Context(), "deck", metav1.GetOptions{}))(t)
	bound := authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: "p"}}
	token := must(c.Clientset.CoreV1().ServiceAccounts("default").CreateToken(t.Context(), "default", &authenticationv1.TokenRequest{Spec: bound}, metav1.CreateOptions{}))(t).Status.Token
	var claims struct {
		ID         string                           `json:"jti"`
		Kubernetes struct{ Node map[string]string } `json:"kubernetes.io"`
	}
	must(0, json.Unmarshal(must(base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1]))(t), &claims))(t)
	if named := claims.Kubernetes.Node; claims.ID == "" || named["name"] != "deck" || named["uid"] != string(node.UID) {
		t.Errorf("the token has the claims %+v", claims)
	}
	contains(t, stranger(t, c).expect(201, whoAmI, "{}", bearer+token),
		`/node-name":["deck"]`, `/node-uid":["`+string(node.UID)+`"]`, `/credential-id":["JTI=`+claims.ID+`"]`, `/pod-name":["p"]`)
}
