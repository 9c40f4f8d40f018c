// Package apiregistration holds the kinds of apiregistration.k8s.io.
package apiregistration

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	maxGroupPriority   = 20000
	maxVersionPriority = 1000
)

type service = registrationv1.APIService

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind { return []*kinds.Kind{apiService} }

var apiService = kinds.Define(kinds.Spec[*service]{
	Info: kinds.Info{
		GroupVersion: registrationv1.SchemeGroupVersion, Name: "APIService", Resource: "apiservices",
		Categories: []string{"api-extensions"}, RequireVersion: true, AnyFinalizer: true, ValidName: kinds.NameIsPathSegment,
	},
	Default: func(_ *release.Release, s *service) { registrationv1.SetObjectDefaults_APIService(s) },
	Rules:   kinds.Rules[*service]{ReadOnly: []string{"status"}, Prepare: prepareService, Validate: validateService},
	Subresources: map[string]kinds.Rules[*service]{
		"status": {ReadOnly: kinds.AllButStatus, Validate: validateStatus},
	},
	Columns: []kinds.Column[*service]{
		kinds.NameColumn[*service](),
		{Name: "Service", Description: "The reference to the service that hosts this API endpoint.", Cell: serviceCell},
		{Name: "Available", Description: "Whether this service is available.", Cell: availableCell},
		kinds.AgeColumn[*service](),
	},
})

func prepareService(r *kinds.Request, s, old *service) {
	if old != nil {
		return
	}
	s.Status = registrationv1.APIServiceStatus{}
	if s.Spec.Service == nil {
		s.Status.Conditions = []registrationv1.APIServiceCondition{{
			Type: registrationv1.Available, Status: registrationv1.ConditionTrue, LastTransitionTime: metav1.NewTime(r.Now).Rfc3339Copy(),
			Reason: "Local", Message: "Local APIServices are always available",
		}}
	}
}

func validateService(_ *kinds.Request, s, _ *service) field.ErrorList {
	var errs field.ErrorList
	path, spec := field.NewPath("spec"), s.Spec
	if want := spec.Version + "." + spec.Group; s.Name != "" && s.Name != want {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), s.Name, fmt.Sprintf("must be `spec.version+\".\"+spec.group`: %q", want)))
	}
	if spec.Group != "" {
		errs = append(errs, kinds.Invalid(path.Child("group"), spec.Group, validation.IsDNS1123Subdomain(spec.Group))...)
	} else if spec.Version != "v1" {
		errs = append(errs, field.Required(path.Child("group"), "only v1 may have an empty group and it better be legacy kube"))
	}
	errs = append(errs, kinds.Invalid(path.Child("version"), spec.Version, validation.IsDNS1035Label(spec.Version))...)
	errs = append(errs, validatePriority(path.Child("groupPriorityMinimum"), spec.GroupPriorityMinimum, maxGroupPriority)...)
	errs = append(errs, validatePriority(path.Child("versionPriority"), spec.VersionPriority, maxVersionPriority)...)
	if spec.Service == nil {
		return append(errs, validateLocal(path, spec)...)
	}
	return append(errs, validateRemote(path, spec)...)
}

func validatePriority(path *field.Path, priority, limit int32) field.ErrorList {
	if priority > 0 && priority <= limit {
		return nil
	}
	return field.ErrorList{field.Invalid(path, priority, fmt.Sprintf("must be positive and less than %d", limit))}
}

func validateLocal(path *field.Path, spec registrationv1.APIServiceSpec) field.ErrorList {
	var errs field.ErrorList
	if size := len(spec.CABundle); size > 0 {
		errs = append(errs, field.Invalid(path.Child("caBundle"), fmt.Sprintf("%d bytes", size), "local APIServices may not have a caBundle"))
	}
	if spec.InsecureSkipTLSVerify {
		errs = append(errs, field.Invalid(path.Child("insecureSkipTLSVerify"), true, "local APIServices may not have insecureSkipTLSVerify"))
	}
	return errs
}

func validateRemote(path *field.Path, spec registrationv1.APIServiceSpec) field.ErrorList {
	target := spec.Service
	errs := append(kinds.Required(path.Child("service", "namespace"), target.Namespace), kinds.Required(path.Child("service", "name"), target.Name)...)
	if faults := validation.IsValidPortNum(int(*target.Port)); len(faults) > 0 {
		errs = append(errs, field.Invalid(path.Child("service", "port"), *target.Port, "port is not valid: "+strings.Join(faults, ", ")))
	}
	if spec.InsecureSkipTLSVerify && len(spec.CABundle) > 0 {
		errs = append(errs, field.Invalid(path.Child("insecureSkipTLSVerify"), true, "may not be true if caBundle is present"))
	}
	return errs
}

func validateStatus(_ *kinds.Request, s, _ *service) field.ErrorList {
	var errs field.ErrorList
	for i, condition := range s.Status.Conditions {
		errs = append(errs, kinds.OneOf(field.NewPath("status", "conditions").Index(i).Child("status"), condition.Status,
			registrationv1.ConditionTrue, registrationv1.ConditionFalse, registrationv1.ConditionUnknown)...)
	}
	return errs
}

func serviceCell(s *service, _ time.Time) any {
	if s.Spec.Service == nil {
		return "Local"
	}
	return s.Spec.Service.Namespace + "/" + s.Spec.Service.Name
}

func availableCell(s *service, _ time.Time) any {
	for _, condition := range s.Status.Conditions {
		switch {
		case condition.Type != registrationv1.Available:
		case condition.Status == registrationv1.ConditionTrue || condition.Reason == "":
			return string(condition.Status)
		default:
			return fmt.Sprintf("%s (%s)", condition.Status, condition.Reason)
		}
	}
	return string(registrationv1.ConditionUnknown)
}
