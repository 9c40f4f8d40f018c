package podspec

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const (
	maxDriverLength = 63
	// A signer's name has room for a domain, a namespace and an object's name.
	maxSignerLength = 2*validation.DNS1123SubdomainMaxLength + validation.DNS1123LabelMaxLength + len("/.")
)

// ValidateDriverName checks the name of a CSI or device driver, in which case does not matter.
func ValidateDriverName(path *field.Path, name string) field.ErrorList {
	var p kinds.Problems
	p.Require(path, name)
	if len(name) > maxDriverLength {
		p.Add(field.TooLong(path, name, maxDriverLength))
	}
	p.Invalid(path, name, validation.IsDNS1123Subdomain(strings.ToLower(name))...)
	return p.Errors
}

// ValidateSignerName checks the name of a certificate signer.
func ValidateSignerName(path *field.Path, name string) field.ErrorList {
	var p kinds.Problems
	if !p.Require(path, name) {
		return p.Errors
	}
	if strings.Count(name, "/") != 1 {
		return kinds.Invalid(path, name, []string{"must be a fully qualified domain and path of the form 'example.com/signer-name'"})
	}
	domain, signer, _ := strings.Cut(name, "/")
	if len(domain) > validation.DNS1123SubdomainMaxLength {
		p.Add(field.TooLong(path, domain, validation.DNS1123SubdomainMaxLength))
	}
	p.Invalid(path, domain, firstBadLabel(domain, validation.IsDNS1123Label)...)
	if !strings.Contains(domain, ".") {
		p.Invalid(path, domain, "should be a domain with at least two segments separated by dots")
	}
	p.Invalid(path, signer, firstBadLabel(signer, validation.IsDNS1123Subdomain)...)
	if len(name) > maxSignerLength {
		p.Add(field.TooLong(path, name, maxSignerLength))
	}
	return p.Errors
}

func firstBadLabel(dotted string, check func(string) []string) []string {
	for label := range strings.SplitSeq(dotted, ".") {
		if faults := check(label); len(faults) > 0 {
			for i, fault := range faults {
				faults[i] = fmt.Sprintf("validating label %q: %s", label, fault)
			}
			return faults
		}
	}
	return nil
}
