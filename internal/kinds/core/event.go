package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Event is the kind under which the events of both API groups are stored.
var Event = kinds.Define(kinds.Spec[*corev1.Event]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "Event", Resource: "events", ShortNames: []string{"ev"},
		Namespaced: true, CreateOnUpdate: true, Expires: true, AnyFinalizer: true,
		ValidName: kinds.NameIsPathSegment,
	},
	Rules:   kinds.Rules[*corev1.Event]{Validate: validateEvent},
	Columns: eventColumns(),
	Fields: map[string]func(*corev1.Event) string{
		"involvedObject.kind":            func(e *corev1.Event) string { return e.InvolvedObject.Kind },
		"involvedObject.namespace":       func(e *corev1.Event) string { return e.InvolvedObject.Namespace },
		"involvedObject.name":            func(e *corev1.Event) string { return e.InvolvedObject.Name },
		"involvedObject.uid":             func(e *corev1.Event) string { return string(e.InvolvedObject.UID) },
		"involvedObject.apiVersion":      func(e *corev1.Event) string { return e.InvolvedObject.APIVersion },
		"involvedObject.resourceVersion": func(e *corev1.Event) string { return e.InvolvedObject.ResourceVersion },
		"involvedObject.fieldPath":       func(e *corev1.Event) string { return e.InvolvedObject.FieldPath },
		"reason":                         func(e *corev1.Event) string { return e.Reason },
		"reportingComponent":             func(e *corev1.Event) string { return e.ReportingController },
		"source":                         eventComponent,
		"type":                           func(e *corev1.Event) string { return e.Type },
	},
})

// validateEvent holds events.k8s.io to stricter rules than the core group, whose clients are older.
func validateEvent(r *kinds.Request, e, old *corev1.Event) field.ErrorList {
	if r.GroupVersion.Group == corev1.GroupName {
		return validateEventOrigin(e, field.NewPath("reportingComponent"))
	}
	errs := validateEventOrigin(e, field.NewPath("reportingController"))
	if old == nil {
		return slices.Concat(errs, validateEventSeries(e.Series), validateNewEvent(e))
	}
	errs = append(errs, validateEventUnchanged(e, old)...)
	if !apiequality.Semantic.DeepEqual(e.Series, old.Series) {
		errs = append(errs, validateEventSeries(e.Series)...)
	}
	return errs
}

func validateEventOrigin(e *corev1.Event, controllerPath *field.Path) field.ErrorList {
	var errs field.ErrorList
	if !eventNamespaceFits(e) {
		errs = append(errs, field.Invalid(field.NewPath("involvedObject", "namespace"), e.InvolvedObject.Namespace,
			"does not match event.namespace"))
	}
	if e.EventTime.IsZero() {
		return errs
	}
	if e.ReportingController == "" {
		errs = append(errs, field.Required(controllerPath, ""))
	}
	errs = append(errs, kinds.Invalid(controllerPath, e.ReportingController, validation.IsQualifiedName(e.ReportingController))...)
	check := func(name, text string, required bool, limit int) {
		if required && text == "" {
			errs = append(errs, field.Required(field.NewPath(name), ""))
		}
		if len(text) > limit {
			errs = append(errs, field.Invalid(field.NewPath(name), "", fmt.Sprintf("can have at most %d characters", limit)))
		}
	}
	check("reportingInstance", e.ReportingInstance, true, 128)
	check("action", e.Action, true, 128)
	check("reason", e.Reason, true, 128)
	check("message", e.Message, false, 1024)
	return errs
}

func eventNamespaceFits(e *corev1.Event) bool {
	timed := !e.EventTime.IsZero()
	if e.InvolvedObject.Namespace == "" {
		return e.Namespace == metav1.NamespaceDefault || timed && e.Namespace == metav1.NamespaceSystem
	}
	return timed || e.Namespace == e.InvolvedObject.Namespace
}

func validateEventSeries(series *corev1.EventSeries) field.ErrorList {
	var errs field.ErrorList
	if series != nil && series.Count < 2 {
		errs = append(errs, field.Invalid(field.NewPath("series", "count"), "", "should be at least 2"))
	}
	if series != nil && series.LastObservedTime.IsZero() {
		errs = append(errs, field.Required(field.NewPath("series", "lastObservedTime"), ""))
	}
	return errs
}

func validateNewEvent(e *corev1.Event) field.ErrorList {
	var errs field.ErrorList
	if e.EventTime.IsZero() {
		errs = append(errs, field.Required(field.NewPath("eventTime"), ""))
	}
	if e.Type != corev1.EventTypeNormal && e.Type != corev1.EventTypeWarning {
		errs = append(errs, field.Invalid(field.NewPath("type"), "", "has invalid value: "+e.Type))
	}
	deprecated := func(name string, set bool) {
		if set {
			errs = append(errs, field.Invalid(field.NewPath(name), "", "needs to be unset"))
		}
	}
	deprecated("firstTimestamp", !e.FirstTimestamp.IsZero())
	deprecated("lastTimestamp", !e.LastTimestamp.IsZero())
	deprecated("count", e.Count != 0)
	deprecated("source", e.Source != corev1.EventSource{})
	return errs
}

func validateEventUnchanged(e, old *corev1.Event) field.ErrorList {
	var errs field.ErrorList
	fixed := func(name string, value, stored any) {
		errs = append(errs, apivalidation.ValidateImmutableField(value, stored, field.NewPath(name))...)
	}
	fixed("involvedObject", e.InvolvedObject, old.InvolvedObject)
	fixed("reason", e.Reason, old.Reason)
	fixed("message", e.Message, old.Message)
	fixed("source", e.Source, old.Source)
	fixed("firstTimestamp", e.FirstTimestamp, old.FirstTimestamp)
	fixed("lastTimestamp", e.LastTimestamp, old.LastTimestamp)
	fixed("count", e.Count, old.Count)
	fixed("type", e.Type, old.Type)
	// A writer in this process may hold nanoseconds that no encoding carries.
	if e.EventTime.UnixMicro() != old.EventTime.UnixMicro() {
		fixed("eventTime", e.EventTime, old.EventTime)
	}
	fixed("action", e.Action, old.Action)
	fixed("related", e.Related, old.Related)
	fixed("reportingController", e.ReportingController, old.ReportingController)
	fixed("reportingInstance", e.ReportingInstance, old.ReportingInstance)
	return errs
}

func eventColumns() []kinds.Column[*corev1.Event] {
	doc := corev1.Event{}.SwaggerDoc()
	name := kinds.NameColumn[*corev1.Event]()
	name.Priority = 1
	return []kinds.Column[*corev1.Event]{
		{Name: "Last Seen", Description: doc["lastTimestamp"], Cell: func(e *corev1.Event, now time.Time) any {
			if e.Series != nil {
				return kinds.Since(e.Series.LastObservedTime.Time, now)
			}
			return kinds.Since(cmp.Or(e.LastTimestamp.Time, eventFirstSeen(e)), now)
		}},
		{Name: "Type", Description: doc["type"], Cell: func(e *corev1.Event, _ time.Time) any { return e.Type }},
		{Name: "Reason", Description: doc["reason"], Cell: func(e *corev1.Event, _ time.Time) any { return e.Reason }},
		{Name: "Object", Description: doc["involvedObject"], Cell: func(e *corev1.Event, _ time.Time) any {
			return withSuffix(strings.ToLower(e.InvolvedObject.Kind), "/", e.InvolvedObject.Name)
		}},
		{
			Name: "Subobject", Priority: 1, Description: corev1.ObjectReference{}.SwaggerDoc()["fieldPath"],
			Cell: func(e *corev1.Event, _ time.Time) any { return e.InvolvedObject.FieldPath },
		},
		{Name: "Source", Priority: 1, Description: doc["source"], Cell: func(e *corev1.Event, _ time.Time) any {
			return withSuffix(eventComponent(e), ", ", cmp.Or(e.Source.Host, e.ReportingInstance))
		}},
		{Name: "Message", Description: doc["message"], Cell: func(e *corev1.Event, _ time.Time) any {
			return strings.TrimSpace(e.Message)
		}},
		{Name: "First Seen", Priority: 1, Description: doc["firstTimestamp"], Cell: func(e *corev1.Event, now time.Time) any {
			return kinds.Since(eventFirstSeen(e), now)
		}},
		{Name: "Count", Priority: 1, Description: doc["count"], Cell: func(e *corev1.Event, _ time.Time) any {
			if e.Series != nil {
				return int64(e.Series.Count)
			}
			return int64(cmp.Or(e.Count, 1))
		}},
		name,
	}
}

func eventFirstSeen(e *corev1.Event) time.Time {
	return cmp.Or(e.FirstTimestamp.Time, e.EventTime.Time)
}

func eventComponent(e *corev1.Event) string { return cmp.Or(e.Source.Component, e.ReportingController) }

func withSuffix(text, separator, suffix string) string {
	if suffix == "" {
		return text
	}
	return text + separator + suffix
}
