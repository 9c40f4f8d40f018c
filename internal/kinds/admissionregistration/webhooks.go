package admissionregistration

import (
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	webhookclient "k8s.io/apiserver/pkg/util/webhook"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

type (
	mutators   = registrationv1.MutatingWebhookConfiguration
	validators = registrationv1.ValidatingWebhookConfiguration
	// webhook stands for both kinds: a mutating one has every field of a validating one.
	webhook = registrationv1.MutatingWebhook
)

var mutatingWebhooks = defineWebhooks(info("MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
	func(c *mutators) []webhook { return c.Webhooks },
	func(_ *release.Release, c *mutators) {
		for i := range c.Webhooks {
			defaultWebhook(&c.Webhooks[i])
		}
	})

var validatingWebhooks = defineWebhooks(info("ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
	func(c *validators) []webhook { return kinds.Map(c.Webhooks, widen) },
	func(_ *release.Release, c *validators) {
		for i := range c.Webhooks {
			own, wide := &c.Webhooks[i], widen(c.Webhooks[i])
			defaultWebhook(&wide)
			// The rules and the service were defaulted in place.
			own.FailurePolicy, own.MatchPolicy, own.TimeoutSeconds = wide.FailurePolicy, wide.MatchPolicy, wide.TimeoutSeconds
			own.NamespaceSelector, own.ObjectSelector = wide.NamespaceSelector, wide.ObjectSelector
		}
	})

func widen(w registrationv1.ValidatingWebhook) webhook {
	return webhook{
		Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy,
		NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, SideEffects: w.SideEffects,
		TimeoutSeconds: w.TimeoutSeconds, AdmissionReviewVersions: w.AdmissionReviewVersions, MatchConditions: w.MatchConditions,
	}
}

func defineWebhooks[T interface {
	kinds.Object
	comparable
}](info kinds.Info, webhooksOf func(T) []webhook, setDefaults func(*release.Release, T)) *kinds.Kind {
	return kinds.Define(kinds.Spec[T]{
		Info:    info,
		Default: setDefaults,
		Rules: kinds.Rules[T]{Validate: func(r *kinds.Request, c, old T) field.ErrorList {
			var none T
			if old == none {
				return validateWebhooks(r, webhooksOf(c), nil)
			}
			return validateWebhooks(r, webhooksOf(c), webhooksOf(old))
		}},
		SpecChanged: func(c, old T) bool { return !apiequality.Semantic.DeepEqual(webhooksOf(c), webhooksOf(old)) },
		Columns: []kinds.Column[T]{
			kinds.NameColumn[T](),
			{Name: "Webhooks", Type: "integer", Description: "The number of webhooks in this configuration",
				Cell: func(c T, _ time.Time) any { return int64(len(webhooksOf(c))) }},
			kinds.AgeColumn[T](),
		},
	})
}

func defaultWebhook(w *webhook) {
	defaultMatching(&w.MatchPolicy, &w.NamespaceSelector, &w.ObjectSelector)
	kinds.DefaultPointer(&w.FailurePolicy, registrationv1.Fail)
	kinds.DefaultPointer(&w.TimeoutSeconds, 10)
	kinds.DefaultPointer(&w.ReinvocationPolicy, registrationv1.NeverReinvocationPolicy)
	if service := w.ClientConfig.Service; service != nil {
		kinds.DefaultPointer(&service.Port, 443)
	}
	for i := range w.Rules {
		kinds.DefaultPointer(&w.Rules[i].Scope, registrationv1.AllScopes)
	}
}

func validateWebhooks(r *kinds.Request, webhooks, old []webhook) field.ErrorList {
	cel := &expressions{request: r}
	for _, w := range old {
		cel.stored = append(cel.stored, conditionSources(w.MatchConditions)...)
	}
	path := field.NewPath("webhooks")
	errs := kinds.Each(path, webhooks, func(path *field.Path, w webhook) field.ErrorList {
		return slices.Concat(
			validation.IsFullyQualifiedName(path.Child("name"), w.Name),
			kinds.Each(path.Child("rules"), w.Rules, validateRule),
			validateFailurePolicy(path, *w.FailurePolicy),
			validateMatchPolicy(path, *w.MatchPolicy),
			validateCall(path, w),
			kinds.ValidateSelector(path.Child("namespaceSelector"), w.NamespaceSelector),
			kinds.ValidateSelector(path.Child("objectSelector"), w.ObjectSelector),
			validateClient(path.Child("clientConfig"), w.ClientConfig),
			cel.validateConditions(path.Child("matchConditions"), w.MatchConditions),
			validateReviewVersions(path.Child("admissionReviewVersions"), w.AdmissionReviewVersions))
	})
	return append(errs, uniqueNames(path, kinds.Map(webhooks, func(w webhook) string { return w.Name }))...)
}

func validateCall(path *field.Path, w webhook) field.ErrorList {
	var errs field.ErrorList
	if w.SideEffects == nil {
		errs = append(errs, field.Required(path.Child("sideEffects"), "must specify one of None, NoneOnDryRun"))
	} else {
		errs = kinds.OneOf(path.Child("sideEffects"), *w.SideEffects, registrationv1.SideEffectClassNone, registrationv1.SideEffectClassNoneOnDryRun)
	}
	if seconds := *w.TimeoutSeconds; seconds < 1 || seconds > 30 {
		errs = append(errs, field.Invalid(path.Child("timeoutSeconds"), seconds, "the timeout value must be between 1 and 30 seconds"))
	}
	if w.ReinvocationPolicy != nil {
		errs = append(errs, kinds.OneOf(path.Child("reinvocationPolicy"), *w.ReinvocationPolicy,
			registrationv1.IfNeededReinvocationPolicy, registrationv1.NeverReinvocationPolicy)...)
	}
	return errs
}

func validateClient(path *field.Path, client registrationv1.WebhookClientConfig) field.ErrorList {
	service := client.Service
	switch {
	case (client.URL == nil) == (service == nil):
		return field.ErrorList{field.Required(path, "exactly one of url or service is required")}
	case service == nil:
		return webhookclient.ValidateWebhookURL(path.Child("url"), *client.URL, true)
	}
	// Kubernetes puts a missing name at the namespace's path, and the other way round. The detail says which it is.
	errs := webhookclient.ValidateWebhookService(path.Child("service"), service.Name, service.Namespace, service.Path, *service.Port)
	for _, err := range errs {
		switch err.Field {
		case path.Child("service", "name").String():
			err.Detail = "service namespace is required"
		case path.Child("service", "namespace").String():
			err.Detail = "service name is required"
		}
	}
	return errs
}

func validateReviewVersions(path *field.Path, versions []string) field.ErrorList {
	if len(versions) == 0 {
		return field.ErrorList{field.Required(path, "must specify one of v1, v1beta1")}
	}
	var errs field.ErrorList
	seen := map[string]bool{}
	for i, version := range versions {
		faults := validation.IsDNS1035Label(version)
		if seen[version] {
			faults = []string{"duplicate version"}
		}
		seen[version] = true
		errs = append(errs, kinds.Invalid(path.Index(i), version, faults)...)
	}
	if !seen["v1"] && !seen["v1beta1"] {
		errs = append(errs, field.Invalid(path, versions, "must include at least one of v1, v1beta1"))
	}
	return errs
}
