package apiextensions

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// asRegistryReports drops the library's errors about the metadata that every kind shares, which the registry reports
// itself, and gives the rest the wording of Kubernetes 1.32.
func asRegistryReports(errs field.ErrorList) field.ErrorList {
	errs = slices.DeleteFunc(errs, func(err *field.Error) bool {
		return strings.HasPrefix(err.Field, "metadata") &&
			!strings.Contains(err.Field, apiextensionsv1.KubeAPIApprovedAnnotation) && !strings.Contains(err.Detail, "spec.names.plural")
	})
	for _, err := range errs {
		name := err.Field[strings.LastIndex(err.Field, ".")+1:]
		switch {
		case name == "openAPIV3Schema" && err.Type == field.ErrorTypeRequired && err.Detail == "":
			err.Detail = "schemas are required"
		case strings.HasPrefix(err.Detail, "missing from spec.versions"):
			err.Detail = "must appear in spec.versions"
		case (name == "message" || name == "fieldPath") && strings.HasPrefix(err.Detail, "must "):
			err.Detail = name + " " + err.Detail
		}
	}
	return errs
}
