package access

import (
	"crypto/x509/pkix"
	"errors"
	"net/http"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/pinnace-k8s/pinnace/internal/auth/bootstraptoken"
	"github.com/pinnace-k8s/pinnace/internal/bootstrap"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

// holder stores a grant, and returns the config of someone who shows its token.
func holder(t *testing.T, c *clustertest.Cluster, grant bootstraptoken.Grant) *rest.Config {
	must(c.Clientset.CoreV1().Secrets(metav1.NamespaceSystem).Create(t.Context(), grant.Object(), metav1.CreateOptions{}))(t)
	config := rest.AnonymousClientConfig(c.RESTConfig())
	config.BearerToken = grant.String()
	return config
}

func TestBootstrapTokens(t *testing.T) {
	t.Parallel()
	const whoAmI, review = "POST /apis/authentication.k8s.io/v1/selfsubjectreviews", "kind: SelfSubjectReview"
	c := clustertest.Start(t, cluster.Config{Controllers: []string{}}) // with nothing to clear expired tokens away
	good := bootstraptoken.Grant{Token: bootstraptoken.New(), Authenticates: true, Groups: []string{"system:bootstrappers:racks"}}
	config := holder(t, c, good)
	contains(t, callerOf(t, config).expect(http.StatusCreated, whoAmI, review),
		`"username":"system:bootstrap:`+good.ID, `["system:bootstrappers","system:bootstrappers:racks","system:authenticated"]`)
	config.BearerToken = good.ID + "." + bootstraptoken.New().Secret
	callerOf(t, config).expect(http.StatusUnauthorized, whoAmI, review)

	for name, grant := range map[string]bootstraptoken.Grant{
		"expired":          {Authenticates: true, Expires: time.Now().Add(-time.Second)},
		"only for signing": {Signs: true},
		"foreign group":    {Authenticates: true, Groups: []string{"system:masters"}},
	} {
		grant.Token = bootstraptoken.New()
		if code, answer := callerOf(t, holder(t, c, grant)).send(whoAmI, review); code != http.StatusUnauthorized {
			t.Errorf("%s: got %d: %s", name, code, answer)
		}
	}
}

func TestATokenGetsOnlyAFreeName(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{SimNodes: 1})
	for _, o := range bootstrap.MachineAccess("nobody") {
		if binding, is := o.Wanted.(*rbacv1.ClusterRoleBinding); is {
			must(c.Client().Create(t.Context(), o.Resource, binding))(t)
		}
	}
	grant := bootstraptoken.Grant{Token: bootstraptoken.New(), Authenticates: true, Groups: []string{bootstraptoken.NodeGroup}}
	requests := kubernetes.NewForConfigOrDie(holder(t, c, grant)).CertificatesV1().CertificateSigningRequests()
	first, second := must(keyutil.MakeEllipticPrivateKeyPEM())(t), must(keyutil.MakeEllipticPrivateKeyPEM())(t)
	for i, step := range []struct {
		node string
		key  []byte
		want certificatesv1.RequestConditionType
	}{
		{"sim-0", first, certificatesv1.CertificateDenied},
		{"new", first, certificatesv1.CertificateApproved},
		{"new", second, certificatesv1.CertificateDenied}, // before the first has registered
		{"new", first, certificatesv1.CertificateApproved},
	} {
		subject := &pkix.Name{CommonName: "system:node:" + step.node, Organization: []string{"system:nodes"}}
		request := must(requests.Create(t.Context(), &certificatesv1.CertificateSigningRequest{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "join-"},
			Spec: certificatesv1.CertificateSigningRequestSpec{
				Request:    must(cert.MakeCSR(must(keyutil.ParsePrivateKeyPEM(step.key))(t), subject, nil, nil))(t),
				SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
				Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
			},
		}, metav1.CreateOptions{}))(t)
		clustertest.Eventually(t, func() error {
			if request = must(requests.Get(t.Context(), request.Name, metav1.GetOptions{}))(t); len(request.Status.Conditions) == 0 {
				return errors.New("no verdict")
			}
			return nil
		})
		if got := request.Status.Conditions[0]; got.Type != step.want {
			t.Errorf("request %d, for %s: got %v, want %s", i, step.node, got, step.want)
		}
	}
}
