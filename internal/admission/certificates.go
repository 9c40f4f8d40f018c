package admission

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

type signingRequest = certificatesv1.CertificateSigningRequest

func newCertificateApproval(config Config) k8sadmission.Interface {
	return plugin{validate: func(ctx context.Context, a k8sadmission.Attributes) error {
		old, ok := a.GetOldObject().(*signingRequest)
		if !ok || a.GetSubresource() != "approval" || mayActFor(ctx, config, a, "approve", old.Spec.SignerName) {
			return nil
		}
		return forbidden(a, fmt.Errorf("user not permitted to approve requests with signerName %q", old.Spec.SignerName))
	}}
}

func newCertificateSigning(config Config) k8sadmission.Interface {
	return plugin{validate: func(ctx context.Context, a k8sadmission.Attributes) error {
		old, ok := a.GetOldObject().(*signingRequest)
		if !ok || a.GetSubresource() != "status" {
			return nil
		}
		status := a.GetObject().(*signingRequest).Status
		unchanged := bytes.Equal(status.Certificate, old.Status.Certificate) && apiequality.Semantic.DeepEqual(status.Conditions, old.Status.Conditions)
		if unchanged || mayActFor(ctx, config, a, "sign", old.Spec.SignerName) {
			return nil
		}
		return forbidden(a, fmt.Errorf("user not permitted to sign requests with signerName %q", old.Spec.SignerName))
	}}
}

func newClusterTrustBundleAttest(config Config) k8sadmission.Interface {
	return plugin{validate: func(ctx context.Context, a k8sadmission.Attributes) error {
		if a.GetResource().GroupResource() != client.ClusterTrustBundles.GroupResource() || a.GetObject() == nil {
			return nil
		}
		signer := specText(a.GetObject(), "signerName")
		if signer == "" || mayActFor(ctx, config, a, "attest", signer) {
			return nil
		}
		return forbidden(a, fmt.Errorf("user not permitted to attest for signerName %q", signer))
	}}
}

// newCertificateSubjectRestriction keeps out the one group whose rights cannot be taken back.
func newCertificateSubjectRestriction(Config) k8sadmission.Interface {
	return plugin{validate: onCreate(func(_ context.Context, _ string, csr *signingRequest) error {
		if csr.Spec.SignerName != certificatesv1.KubeAPIServerClientSignerName {
			return nil
		}
		request, err := pki.ParseRequest(csr.Spec.Request)
		if err == nil && slices.Contains(request.Subject.Organization, user.SystemPrivilegedGroup) {
			return fmt.Errorf("use of %s signer with %s group is not allowed", csr.Spec.SignerName, user.SystemPrivilegedGroup)
		}
		return err
	})}
}

// mayActFor reports whether the writer has a verb on a signer, by its name or by its whole domain.
func mayActFor(ctx context.Context, config Config, a k8sadmission.Attributes, verb, signer string) bool {
	domain, _, _ := strings.Cut(signer, "/")
	return inProcess(ctx) || slices.ContainsFunc([]string{signer, domain + "/*"}, func(name string) bool {
		decision, _, _ := config.Authorizer.Authorize(ctx, authorizer.AttributesRecord{
			User: a.GetUserInfo(), Verb: verb, ResourceRequest: true, APIGroup: certificatesv1.GroupName, APIVersion: "*", Resource: "signers", Name: name,
		})
		return decision == authorizer.DecisionAllow
	})
}
