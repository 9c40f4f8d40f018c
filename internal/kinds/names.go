package kinds

import (
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// DNSLabel checks a name of one part, such as a namespace's.
func DNSLabel(path *field.Path, name string) field.ErrorList {
	return Invalid(path, name, validation.IsDNS1123Label(name))
}

// DNSSubdomain checks a name that may have dots, as those of most objects may.
func DNSSubdomain(path *field.Path, name string) field.ErrorList {
	return Invalid(path, name, validation.IsDNS1123Subdomain(name))
}
