package certificates

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1alpha1 "k8s.io/api/certificates/v1alpha1"
	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

const (
	maxBundleBytes = 1 << 20
	omitted        = "<value omitted>"
)

type bundle = certificatesv1alpha1.ClusterTrustBundle

var trustBundle = kinds.Deprecate(kinds.Define(kinds.Spec[*bundle]{
	Info: kinds.Info{
		GroupVersion: certificatesv1alpha1.SchemeGroupVersion, Name: "ClusterTrustBundle", Resource: "clustertrustbundles",
		RequireVersion: true, ValidName: kinds.NameIsPathSegment,
	},
	Rules:  kinds.Rules[*bundle]{Validate: validateBundle},
	Fields: map[string]func(*bundle) string{"spec.signerName": func(b *bundle) string { return b.Spec.SignerName }},
	Columns: []kinds.Column[*bundle]{
		kinds.NameColumn[*bundle](),
		{Name: "SignerName", Description: certificatesv1alpha1.ClusterTrustBundleSpec{}.SwaggerDoc()["signerName"],
			Cell: func(b *bundle, _ time.Time) any { return kinds.OrNone(b.Spec.SignerName) }},
	},
}), 34, 37, "")

var betaTrustBundle = kinds.Twin[*certificatesv1beta1.ClusterTrustBundle, *bundle](trustBundle, certificatesv1beta1.SchemeGroupVersion)

func validateBundle(_ *kinds.Request, b, old *bundle) field.ErrorList {
	var errs field.ErrorList
	signer := field.NewPath("spec", "signerName")
	if b.Name != "" {
		errs = kinds.Invalid(field.NewPath("metadata", "name"), b.Name, bundleNameFaults(b.Name, b.Spec.SignerName))
	}
	if b.Spec.SignerName != "" {
		errs = append(errs, podspec.ValidateSignerName(signer, b.Spec.SignerName)...)
	}
	// Anchors that were once accepted stay so, even if a later Go parses certificates more strictly.
	if old == nil || old.Spec.TrustBundle != b.Spec.TrustBundle {
		errs = append(errs, validateAnchors(field.NewPath("spec", "trustBundle"), b.Spec.TrustBundle)...)
	}
	if old != nil {
		errs = append(errs, apivalidation.ValidateImmutableField(b.Spec.SignerName, old.Spec.SignerName, signer)...)
	}
	return errs
}

func bundleNameFaults(name, signer string) []string {
	if signer == "" {
		if strings.Contains(name, ":") {
			return []string{`ClusterTrustBundle without signer name must not have ":" in its name`}
		}
		return apivalidation.NameIsDNSSubdomain(name, false)
	}
	prefix := strings.ReplaceAll(signer, "/", ":") + ":"
	rest, found := strings.CutPrefix(name, prefix)
	if !found {
		return []string{fmt.Sprintf("ClusterTrustBundle for signerName %s must be named with prefix %s", signer, prefix)}
	}
	return apivalidation.NameIsDNSSubdomain(rest, false)
}

func validateAnchors(path *field.Path, text string) field.ErrorList {
	if len(text) > maxBundleBytes {
		return field.ErrorList{field.TooLong(path, "", maxBundleBytes)}
	}
	var faults, anchors []string
	places := map[string][]int{}
	for i, block := range slices.Collect(pemBlocks([]byte(text))) {
		if fault := anchorFault(block); fault != "" {
			faults = append(faults, fmt.Sprintf("entry %d %s", i, fault))
			continue
		}
		anchor := string(block.Bytes)
		if places[anchor] == nil {
			anchors = append(anchors, anchor)
		}
		places[anchor] = append(places[anchor], i)
	}
	if len(faults) > 0 {
		return kinds.Invalid(path, omitted, faults)
	}
	if len(anchors) == 0 {
		faults = append(faults, "at least one trust anchor must be provided")
	}
	for _, anchor := range anchors {
		if len(places[anchor]) > 1 {
			faults = append(faults, fmt.Sprintf("duplicate trust anchor (indices %v)", places[anchor]))
		}
	}
	return kinds.Invalid(path, omitted, faults)
}

func anchorFault(block *pem.Block) string {
	if block.Type != "CERTIFICATE" {
		return "has bad block type: " + block.Type
	}
	if len(block.Headers) > 0 {
		return "has PEM block headers"
	}
	switch certificate, err := x509.ParseCertificate(block.Bytes); {
	case err != nil:
		return "does not parse as X.509"
	case !certificate.IsCA:
		return "does not have the CA bit set"
	}
	return ""
}
