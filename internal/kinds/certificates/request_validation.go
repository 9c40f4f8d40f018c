package certificates

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"iter"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

const (
	minExpirationSeconds = 600
	legacySigner         = "kubernetes.io/legacy-unknown"
)

var keyUsages = []certificatesv1.KeyUsage{
	"any", "cert sign", "client auth", "code signing", "content commitment", "crl sign", "data encipherment",
	"decipher only", "digital signature", "email protection", "encipher only", "ipsec end system", "ipsec tunnel",
	"ipsec user", "key agreement", "key encipherment", "microsoft sgc", "netscape sgc", "ocsp signing", "s/mime",
	"server auth", "signing", "timestamping",
}

func validateRequest(_ *kinds.Request, c, old *csr) field.ErrorList {
	if old != nil {
		return nil // An update can change nothing but metadata.
	}
	var errs field.ErrorList
	path, spec := field.NewPath("spec"), c.Spec
	if err := checkRequestPEM(spec.Request); err != nil {
		errs = append(errs, field.Invalid(path.Child("request"), spec.Request, err.Error()))
	}
	if len(spec.Usages) == 0 {
		errs = append(errs, field.Required(path.Child("usages"), ""))
	}
	for i, usage := range spec.Usages {
		errs = append(errs, kinds.OneOf(path.Child("usages").Index(i), usage, keyUsages...)...)
	}
	errs = append(errs, kinds.Unique(path.Child("usages"), "", spec.Usages)...)
	if spec.SignerName == legacySigner {
		errs = append(errs, field.Invalid(path.Child("signerName"), spec.SignerName, "the legacy signerName is not allowed via this API version"))
	}
	errs = append(errs, podspec.ValidateSignerName(path.Child("signerName"), spec.SignerName)...)
	if seconds := spec.ExpirationSeconds; seconds != nil && *seconds < minExpirationSeconds {
		errs = append(errs, field.Invalid(path.Child("expirationSeconds"), *seconds, "may not specify a duration less than 600 seconds (10 minutes)"))
	}
	return errs
}

func checkRequestPEM(text []byte) error {
	block, _ := pem.Decode(text)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return errors.New("PEM block type must be CERTIFICATE REQUEST")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	return request.CheckSignature()
}

func validateApproval(_ *kinds.Request, c, old *csr) field.ErrorList {
	path := field.NewPath("status", "conditions")
	errs := validateConditions(path, c.Status.Conditions)
	for _, final := range []certificatesv1.RequestConditionType{approved, denied, failed} {
		if len(conditionsOf(c, final)) < len(conditionsOf(old, final)) {
			errs = append(errs, field.Forbidden(path, fmt.Sprintf("updates may not remove a condition of type %q", final)))
		}
	}
	return errs
}

func validateConditions(path *field.Path, conditions []condition) field.ErrorList {
	var errs field.ErrorList
	seen := map[certificatesv1.RequestConditionType]bool{}
	for i, c := range conditions {
		path := path.Index(i)
		errs = append(errs, kinds.Required(path.Child("type"), string(c.Type))...)
		decides := c.Type == approved || c.Type == denied
		statuses := []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionTrue, corev1.ConditionUnknown}
		if decides || c.Type == failed {
			statuses = []corev1.ConditionStatus{corev1.ConditionTrue}
		}
		errs = append(errs, kinds.RequireOneOf(path.Child("status"), c.Status, statuses...)...)
		repeated := seen[c.Type]
		seen[c.Type] = true
		if decides && seen[approved] && seen[denied] {
			errs = append(errs, field.Invalid(path.Child("type"), c.Type, "Approved and Denied conditions are mutually exclusive"))
		}
		if repeated {
			errs = append(errs, field.Duplicate(path.Child("type"), c.Type))
		}
	}
	return errs
}

func validateStatus(r *kinds.Request, c, old *csr) field.ErrorList {
	errs := validateApproval(r, c, old)
	path := field.NewPath("status", "certificate")
	changed := !bytes.Equal(c.Status.Certificate, old.Status.Certificate)
	if changed && len(c.Status.Certificate) > 0 {
		if err := checkCertificatePEM(c.Status.Certificate); err != nil {
			errs = append(errs, field.Invalid(path, "<certificate data>", err.Error()))
		}
	}
	for _, decision := range []certificatesv1.RequestConditionType{approved, denied} {
		if len(conditionsOf(c, decision)) > len(conditionsOf(old, decision)) {
			errs = append(errs, field.Forbidden(field.NewPath("status", "conditions"),
				fmt.Sprintf("updates may not add a condition of type %q", decision)))
		}
	}
	if changed && len(old.Status.Certificate) > 0 {
		errs = append(errs, field.Forbidden(path, "updates may not modify existing certificate content"))
	}
	return errs
}

func checkCertificatePEM(text []byte) error {
	blocks := slices.Collect(pemBlocks(text))
	if len(blocks) == 0 {
		return errors.New("must contain at least one CERTIFICATE PEM block")
	}
	for _, block := range blocks {
		if block.Type != "CERTIFICATE" {
			return fmt.Errorf("only CERTIFICATE PEM blocks are allowed, found %q", block.Type)
		}
		if len(block.Headers) > 0 {
			return errors.New("no PEM block headers are permitted")
		}
		certificates, err := x509.ParseCertificates(block.Bytes)
		if err != nil {
			return err
		}
		if len(certificates) == 0 {
			return errors.New("found CERTIFICATE PEM block containing 0 certificates")
		}
	}
	return nil
}

func pemBlocks(text []byte) iter.Seq[*pem.Block] {
	return func(yield func(*pem.Block) bool) {
		block, rest := pem.Decode(text)
		for block != nil && yield(block) {
			block, rest = pem.Decode(rest)
		}
	}
}
