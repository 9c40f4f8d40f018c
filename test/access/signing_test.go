package access

import (
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

func TestSigningRequests(t *testing.T) {
	t.Parallel()
	const requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	clock := clocktesting.NewFakeClock(time.Now())
	c := clustertest.Start(t, cluster.Config{Clock: clock})
	admin, jo, key := callerOf(t, c.RESTConfig()), as(t, c, "jo"), must(pki.LoadKey("", "key"))(t)
	request := func(name, signer, user, group string) string {
		text := must(cert.MakeCSR(key, &pkix.Name{CommonName: user, Organization: []string{group}}, nil, nil))(t)
		return fmt.Sprintf("{metadata: {name: %s}, spec: {signerName: kubernetes.io/%s, usages: [client auth, digital signature], request: %s}}", name, signer, base64.StdEncoding.EncodeToString(text))
	}
	issuedTo := func(name string) string {
		credentials := pki.Credentials{Key: must(keyutil.MarshalPrivateKeyToPEM(key))(t)}
		clustertest.Eventually(t, func() (err error) {
			credentials.Certificate = must(c.Clientset.CertificatesV1().CertificateSigningRequests().Get(t.Context(), name, metav1.GetOptions{}))(t).Status.Certificate
			_, err = pki.ParseCertificate(credentials.Certificate)
			return err
		})
		return holding(t, c, credentials).expect(201, whoAmI, "{}")
	}
	admin.expect(201, "POST "+clusterRoles, `{metadata: {name: clerk}, rules: [{verbs: [create, patch], apiGroups: ["*"], resources: [certificatesigningrequests, "*/approval", "*/status"]}]}`)
	bind(admin, "clerk", "jo")
	contains(t, jo.expect(403, "POST "+requests, request("root", "kube-apiserver-client", "x", "system:masters")), "system:masters group is not allowed")
	jo.expect(201, "POST "+requests, request("al", "kube-apiserver-client", "al", "team"))
	jo.expect(201, "POST "+requests, request("odd", "kube-apiserver-client-kubelet", "system:node:n", "system:masters"))
	jo.expect(201, "POST "+requests, request("node", "kube-apiserver-client-kubelet", "system:node:n", "system:nodes"))
	const approval = `{"status": {"conditions": [{"type": "Approved", "status": "True"}]}}`
	contains(t, jo.expect(403, "PATCH "+requests+"/al/approval", approval), "not permitted to approve")
	contains(t, jo.expect(403, "PATCH "+requests+"/al/status", `{"status": {"conditions": [{"type": "Failed", "status": "True"}]}}`), "not permitted to sign")
	admin.expect(200, "PATCH "+requests+"/al/approval", approval)
	admin.expect(200, "PATCH "+requests+"/odd/approval", approval)
	contains(t, issuedTo("al"), `"username":"al"`, "team")
	<-c.Idle()
	contains(t, admin.expect(200, "GET "+requests+"/odd", ""), "subject organization is not system:nodes")
	contains(t, admin.expect(200, "GET "+requests+"/node", ""), `"status":{}`)
	bind(admin, "system:certificates.k8s.io:certificatesigningrequests:nodeclient", "jo")
	contains(t, issuedTo("node"), "system:node:n")
	<-c.Idle()
	clock.Step(61 * time.Minute)
	eventually(admin, 404, "GET "+requests+"/al")
}
