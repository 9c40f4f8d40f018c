// Package csr approves, signs and clears away CertificateSigningRequests.
package csr

import (
	"cmp"
	"context"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

type signingRequest = certificatesv1.CertificateSigningRequest

// The three controllers.
var (
	Signing   = define("signing", "csrsigning", sign)
	Approving = define("approving", "csrapproving", approve)
	Cleaner   = define("cleaner", "csrcleaner", clean)
)

func define(job, alias string, sync func(context.Context, controller.Env, *signingRequest) (time.Time, error)) controller.Definition {
	return controller.Definition{
		Name: "certificatesigningrequest-" + job + "-controller", Aliases: []string{alias}, ServiceAccount: "certificate-controller",
		Start: func(ctx context.Context, env controller.Env) error {
			if job == "approving" { // One at a time, so that two machines cannot be given one name.
				env.Options.Workers = map[string]int{client.CertificateSigningRequests.Kind: 1}
			}
			loop := controller.NewLoop(env, client.CertificateSigningRequests, func(ctx context.Context, csr *signingRequest) (time.Time, error) {
				return sync(ctx, env, csr)
			})
			if job != "approving" {
				return loop.Start(ctx)
			}
			// A binding that comes later may be the one that allows a waiting request.
			err := client.ClusterRoleBindings.On(env.Client).Subscribe(ctx, func(_, _ *rbacv1.ClusterRoleBinding) {
				loop.AddWhere(ctx, "", func(csr *signingRequest) bool { return len(csr.Status.Conditions) == 0 })
			})
			return cmp.Or(err, loop.Start(ctx))
		},
	}
}

func has(csr *signingRequest, kinds ...certificatesv1.RequestConditionType) bool {
	return slices.ContainsFunc(csr.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool { return slices.Contains(kinds, c.Type) })
}

func withCondition(csr *signingRequest, kind certificatesv1.RequestConditionType, reason, message string) *signingRequest {
	csr = csr.DeepCopy()
	csr.Status.Conditions = append(csr.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message})
	return csr
}

func sign(ctx context.Context, env controller.Env, csr *signingRequest) (never time.Time, err error) {
	if env.Authority == nil || purposes[csr.Spec.SignerName] == "" || len(csr.Status.Certificate) > 0 ||
		!has(csr, certificatesv1.CertificateApproved) || has(csr, certificatesv1.CertificateDenied, certificatesv1.CertificateFailed) {
		return never, nil
	}
	request, err := pki.ParseRequest(csr.Spec.Request)
	if err != nil {
		return never, err
	}
	signed := csr.DeepCopy()
	if usage, extended, refusal := usagesOf(&csr.Spec, request); refusal != nil {
		signed = withCondition(csr, certificatesv1.CertificateFailed, "SignerValidationFailure", refusal.Error())
	} else if signed.Status.Certificate, err = env.Authority.Sign(request, usage, extended, time.Duration(ptr.Deref(csr.Spec.ExpirationSeconds, 0))*time.Second); err != nil {
		return never, err
	}
	_, err = client.CertificateSigningRequests.On(env.Client).UpdateStatus(ctx, signed)
	return never, controller.IgnoreNotFound(err)
}

// approve lets in a node's request for a client certificate, if its sender has the right to one.
func approve(ctx context.Context, env controller.Env, csr *signingRequest) (never time.Time, err error) {
	if csr.Spec.SignerName != certificatesv1.KubeAPIServerClientKubeletSignerName || has(csr, certificatesv1.CertificateApproved, certificatesv1.CertificateDenied) {
		return never, nil
	}
	request, err := pki.ParseRequest(csr.Spec.Request)
	if err != nil {
		return never, err
	}
	if _, _, refusal := usagesOf(&csr.Spec, request); refusal != nil {
		return never, nil
	}
	for _, right := range []struct{ subresource, whose string }{{"selfnodeclient", "self "}, {"nodeclient", ""}} {
		if right.whose != "" && csr.Spec.Username != request.Subject.CommonName {
			continue
		}
		if allowed, err := senderMayCreate(ctx, env, csr, right.subresource); err != nil {
			return never, err
		} else if allowed {
			verdict := withCondition(csr, certificatesv1.CertificateApproved, "AutoApproved", "Auto approving "+right.whose+"kubelet client certificate after SubjectAccessReview.")
			if objection, err := nameInUse(ctx, env.Client, csr, request); err != nil {
				return never, err
			} else if objection != "" {
				verdict = withCondition(csr, certificatesv1.CertificateDenied, "NodeNameInUse", objection)
			}
			_, err = client.CertificateSigningRequests.On(env.Client).UpdateSubresource(ctx, "approval", verdict)
			return never, controller.IgnoreNotFound(err)
		}
	}
	return never, nil
}

func senderMayCreate(ctx context.Context, env controller.Env, csr *signingRequest, subresource string) (bool, error) {
	spec := authorizationv1.SubjectAccessReviewSpec{
		User: csr.Spec.Username, UID: csr.Spec.UID, Groups: csr.Spec.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Group: certificatesv1.GroupName, Resource: "certificatesigningrequests", Subresource: subresource},
	}
	for key, values := range csr.Spec.Extra {
		spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	answer, err := client.SubjectAccessReviews.On(env.Client).Post(ctx, "", "", "", &authorizationv1.SubjectAccessReview{Spec: spec})
	review, ok := answer.(*authorizationv1.SubjectAccessReview)
	return ok && review.Status.Allowed, err
}

// clean deletes a request an hour after it was settled, or a day after it was made if it never was.
func clean(ctx context.Context, env controller.Env, csr *signingRequest) (time.Time, error) {
	due := csr.CreationTimestamp.Add(24 * time.Hour)
	if len(csr.Status.Certificate) > 0 || has(csr, certificatesv1.CertificateDenied, certificatesv1.CertificateFailed) {
		settled := csr.CreationTimestamp.Time
		for _, condition := range csr.Status.Conditions {
			if condition.LastUpdateTime.After(settled) {
				settled = condition.LastUpdateTime.Time
			}
		}
		due = settled.Add(time.Hour)
	}
	if certificate, err := pki.ParseCertificate(csr.Status.Certificate); err == nil {
		due = controller.Earliest(due, env.Clock.Now().Add(time.Until(certificate.NotAfter))) // certificates live on real time
	}
	if due.After(env.Clock.Now()) {
		return due, nil
	}
	return time.Time{}, controller.DeleteUnchanged(ctx, env.Client, client.CertificateSigningRequests.Resource, csr, metav1.DeletePropagationBackground)
}
