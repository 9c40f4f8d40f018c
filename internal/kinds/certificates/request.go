// Package certificates holds the kinds of certificates.k8s.io.
package certificates

import (
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

type (
	csr       = certificatesv1.CertificateSigningRequest
	condition = certificatesv1.CertificateSigningRequestCondition
)

const (
	approved = certificatesv1.CertificateApproved
	denied   = certificatesv1.CertificateDenied
	failed   = certificatesv1.CertificateFailed
)

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind { return []*kinds.Kind{signingRequest, betaTrustBundle, trustBundle} }

var signingRequest = kinds.Define(kinds.Spec[*csr]{
	Info: kinds.Info{
		GroupVersion: certificatesv1.SchemeGroupVersion, Name: "CertificateSigningRequest",
		Resource: "certificatesigningrequests", ShortNames: []string{"csr"}, ValidName: kinds.NameIsPathSegment,
	},
	Rules: kinds.Rules[*csr]{ReadOnly: []string{"spec", "status"}, Prepare: recordRequester, Validate: validateRequest},
	Subresources: map[string]kinds.Rules[*csr]{
		"approval": {ReadOnly: []string{"spec", "status.certificate"}, Prepare: stampConditions, Validate: validateApproval},
		"status": {
			ReadOnly: []string{"spec"},
			Prepare: func(r *kinds.Request, c, old *csr) {
				keepDecisions(c, old)
				stampConditions(r, c, old)
			},
			Validate: validateStatus,
		},
	},
	Fields: map[string]func(*csr) string{"spec.signerName": func(c *csr) string { return c.Spec.SignerName }},
	Columns: []kinds.Column[*csr]{
		kinds.NameColumn[*csr](),
		kinds.AgeColumn[*csr](),
		{Name: "SignerName", Description: specDoc("signerName"),
			Cell: func(c *csr, _ time.Time) any { return kinds.OrNone(c.Spec.SignerName) }},
		{Name: "Requestor", Description: specDoc("username"), Cell: func(c *csr, _ time.Time) any { return c.Spec.Username }},
		{Name: "RequestedDuration", Description: specDoc("expirationSeconds"), Cell: durationCell},
		{Name: "Condition", Description: certificatesv1.CertificateSigningRequestStatus{}.SwaggerDoc()["conditions"], Cell: conditionCell},
	},
})

func specDoc(name string) string {
	return certificatesv1.CertificateSigningRequestSpec{}.SwaggerDoc()[name]
}

// recordRequester replaces whatever a new request says about who made it.
func recordRequester(r *kinds.Request, c, old *csr) {
	if old != nil {
		return
	}
	c.Status = certificatesv1.CertificateSigningRequestStatus{}
	c.Spec.Username, c.Spec.UID, c.Spec.Groups = r.User.GetName(), r.User.GetUID(), slices.Clone(r.User.GetGroups())
	c.Spec.Extra = nil
	if extra := r.User.GetExtra(); len(extra) > 0 {
		c.Spec.Extra = map[string]certificatesv1.ExtraValue{}
		for key, values := range extra {
			c.Spec.Extra[key] = slices.Clone(values)
		}
	}
}

// keepDecisions undoes edits to the Approved and Denied conditions, which belong to the approval subresource.
// Validation refuses one that was added or removed.
func keepDecisions(c, old *csr) {
	for _, decision := range []certificatesv1.RequestConditionType{approved, denied} {
		kept := conditionsOf(old, decision)
		if len(kept) != len(conditionsOf(c, decision)) {
			continue
		}
		for i := range c.Status.Conditions {
			if c.Status.Conditions[i].Type == decision {
				c.Status.Conditions[i], kept = kept[0], kept[1:]
			}
		}
	}
}

func stampConditions(r *kinds.Request, c, old *csr) {
	now := metav1.NewTime(r.Now).Rfc3339Copy()
	for i := range c.Status.Conditions {
		current := &c.Status.Conditions[i]
		if current.LastUpdateTime.IsZero() {
			current.LastUpdateTime = now
		}
		if !current.LastTransitionTime.IsZero() {
			continue
		}
		current.LastTransitionTime = now
		for _, before := range conditionsOf(old, current.Type) {
			if before.Status == current.Status && !before.LastTransitionTime.IsZero() {
				current.LastTransitionTime = before.LastTransitionTime
			}
		}
	}
}

func conditionsOf(c *csr, kind certificatesv1.RequestConditionType) []condition {
	return slices.DeleteFunc(slices.Clone(c.Status.Conditions), func(other condition) bool { return other.Type != kind })
}

func durationCell(c *csr, _ time.Time) any {
	if c.Spec.ExpirationSeconds == nil {
		return "<none>"
	}
	return duration.HumanDuration(time.Duration(*c.Spec.ExpirationSeconds) * time.Second)
}

func conditionCell(c *csr, _ time.Time) any {
	cell := "Pending"
	if len(conditionsOf(c, denied)) > 0 {
		cell = "Denied"
	} else if len(conditionsOf(c, approved)) > 0 {
		cell = "Approved"
	}
	if len(conditionsOf(c, failed)) > 0 {
		cell += ",Failed"
	}
	if len(c.Status.Certificate) > 0 {
		cell += ",Issued"
	}
	return cell
}
