package flowcontrol

import (
	"cmp"
	"fmt"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"
	"k8s.io/apiserver/pkg/util/shufflesharding"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	maxQueues = 10_000_000
	// zeroSharesMark belongs to v1beta3, which could not otherwise tell no shares from unset.
	zeroSharesMark = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares"
)

type (
	level   = flowcontrolv1.PriorityLevelConfiguration
	queuing = flowcontrolv1.QueuingConfiguration
)

var priorityLevel = kinds.Define(kinds.Spec[*level]{
	Info: kinds.Info{
		GroupVersion: flowcontrolv1.SchemeGroupVersion, Name: "PriorityLevelConfiguration", Resource: "prioritylevelconfigurations",
	},
	Default: defaultLevel,
	Rules: kinds.Rules[*level]{
		ReadOnly: []string{"status"},
		Prepare: func(_ *kinds.Request, l, old *level) {
			if old == nil {
				l.Status = flowcontrolv1.PriorityLevelConfigurationStatus{}
			}
		},
		Validate: validateLevel,
	},
	Subresources: map[string]kinds.Rules[*level]{
		"status": {ReadOnly: kinds.AllButStatus, Validate: func(_ *kinds.Request, l, _ *level) field.ErrorList {
			return validateConditionTypes(l.Status.Conditions,
				func(c flowcontrolv1.PriorityLevelConfigurationCondition) string { return string(c.Type) })
		}},
	},
	SpecChanged: kinds.SpecDiffers[*level],
	Columns: []kinds.Column[*level]{
		kinds.NameColumn[*level](),
		{Name: "Type", Description: flowcontrolv1.PriorityLevelConfigurationSpec{}.SwaggerDoc()["type"],
			Cell: func(l *level, _ time.Time) any { return string(l.Spec.Type) }},
		{Name: "NominalConcurrencyShares", Cell: sharesCell,
			Description: flowcontrolv1.LimitedPriorityLevelConfiguration{}.SwaggerDoc()["nominalConcurrencyShares"]},
		queuingColumn("Queues", "queues", func(q *queuing) int32 { return q.Queues }),
		queuingColumn("HandSize", "handSize", func(q *queuing) int32 { return q.HandSize }),
		queuingColumn("QueueLengthLimit", "queueLengthLimit", func(q *queuing) int32 { return q.QueueLengthLimit }),
		kinds.AgeColumn[*level](),
	},
})

func sharesCell(l *level, _ time.Time) any {
	if l.Spec.Limited == nil {
		return "<none>"
	}
	return int64(*l.Spec.Limited.NominalConcurrencyShares)
}

func queuingColumn(name, key string, value func(*queuing) int32) kinds.Column[*level] {
	return kinds.Column[*level]{Name: name, Description: queuing{}.SwaggerDoc()[key], Cell: func(l *level, _ time.Time) any {
		if l.Spec.Limited == nil || l.Spec.Limited.LimitResponse.Queuing == nil {
			return "<none>"
		}
		return int64(value(l.Spec.Limited.LimitResponse.Queuing))
	}}
}

func defaultLevel(_ *release.Release, l *level) {
	if exempt := l.Spec.Exempt; exempt != nil {
		kinds.DefaultPointer(&exempt.NominalConcurrencyShares, 0)
		kinds.DefaultPointer(&exempt.LendablePercent, 0)
	}
	if limited := l.Spec.Limited; limited != nil {
		kinds.DefaultPointer(&limited.NominalConcurrencyShares, 30)
		kinds.DefaultPointer(&limited.LendablePercent, 0)
		if q := limited.LimitResponse.Queuing; q != nil {
			q.Queues, q.HandSize, q.QueueLengthLimit = cmp.Or(q.Queues, 64), cmp.Or(q.HandSize, 8), cmp.Or(q.QueueLengthLimit, 50)
		}
	}
}

func validateLevel(_ *kinds.Request, l, _ *level) field.ErrorList {
	var errs field.ErrorList
	path, spec := field.NewPath("spec"), l.Spec
	if _, marked := l.Annotations[zeroSharesMark]; marked {
		errs = append(errs, field.Forbidden(field.NewPath("metadata", "annotations"), fmt.Sprintf("annotation '%s' is forbidden", zeroSharesMark)))
	}
	if (l.Name == flowcontrolv1.PriorityLevelConfigurationNameExempt) != (spec.Type == flowcontrolv1.PriorityLevelEnablementExempt) {
		errs = append(errs, field.Invalid(path.Child("type"), spec.Type, "type must be 'Exempt' if and only if name is 'exempt'"))
	}
	errs = append(errs, kinds.OneOf(path.Child("type"), spec.Type,
		flowcontrolv1.PriorityLevelEnablementExempt, flowcontrolv1.PriorityLevelEnablementLimited)...)
	switch spec.Type {
	case flowcontrolv1.PriorityLevelEnablementExempt:
		if spec.Limited != nil {
			errs = append(errs, field.Forbidden(path.Child("limited"), "must be nil if the type is not Limited"))
		}
		if spec.Exempt != nil {
			errs = append(errs, validateShares(path.Child("exempt"), *spec.Exempt.NominalConcurrencyShares, *spec.Exempt.LendablePercent)...)
		}
	case flowcontrolv1.PriorityLevelEnablementLimited:
		if spec.Exempt != nil {
			errs = append(errs, field.Forbidden(path.Child("exempt"), "must be nil if the type is Limited"))
		}
		errs = append(errs, validateLimited(path.Child("limited"), spec.Limited)...)
	}
	return append(errs, validateMandatoryLevel(path, l)...)
}

func validateMandatoryLevel(path *field.Path, l *level) field.ErrorList {
	for _, mandatory := range bootstrap.MandatoryPriorityLevelConfigurations {
		if mandatory.Name != l.Name {
			continue
		}
		want, except := mandatory.Spec, ""
		if l.Name == flowcontrolv1.PriorityLevelConfigurationNameExempt {
			want.Exempt, except = l.Spec.Exempt, " except the 'spec.exempt' field"
		}
		if !apiequality.Semantic.DeepEqual(l.Spec, want) {
			return field.ErrorList{field.Invalid(path, l.Spec, fmt.Sprintf("spec of '%s'%s must equal the fixed value", l.Name, except))}
		}
	}
	return nil
}

func validateShares(path *field.Path, shares, lendable int32) field.ErrorList {
	var errs field.ErrorList
	if shares < 0 {
		errs = append(errs, field.Invalid(path.Child("nominalConcurrencyShares"), shares, "must be a non-negative integer"))
	}
	if lendable < 0 || lendable > 100 {
		errs = append(errs, field.Invalid(path.Child("lendablePercent"), lendable, "must be between 0 and 100, inclusive"))
	}
	return errs
}

func validateLimited(path *field.Path, limited *flowcontrolv1.LimitedPriorityLevelConfiguration) field.ErrorList {
	if limited == nil {
		return field.ErrorList{field.Required(path, "must not be empty when type is Limited")}
	}
	errs := validateShares(path, *limited.NominalConcurrencyShares, *limited.LendablePercent)
	if limit := limited.BorrowingLimitPercent; limit != nil && *limit < 0 {
		errs = append(errs, field.Invalid(path.Child("borrowingLimitPercent"), *limit, "if specified, must be a non-negative integer"))
	}
	path, response := path.Child("limitResponse"), limited.LimitResponse
	switch {
	case response.Type == flowcontrolv1.LimitResponseTypeReject && response.Queuing != nil:
		return append(errs, field.Forbidden(path.Child("queuing"), "must be nil if limited.limitResponse.type is not Limited"))
	case response.Type == flowcontrolv1.LimitResponseTypeQueue && response.Queuing == nil:
		return append(errs, field.Required(path.Child("queuing"), "must not be empty if limited.limitResponse.type is Limited"))
	case response.Type == flowcontrolv1.LimitResponseTypeQueue:
		return append(errs, validateQueuing(path.Child("queuing"), response.Queuing)...)
	}
	return append(errs, kinds.OneOf(path.Child("type"), response.Type, flowcontrolv1.LimitResponseTypeQueue, flowcontrolv1.LimitResponseTypeReject)...)
}

func validateQueuing(path *field.Path, q *queuing) field.ErrorList {
	var errs field.ErrorList
	refuse := func(name string, value int32, format string, args ...any) {
		errs = append(errs, field.Invalid(path.Child(name), value, fmt.Sprintf(format, args...)))
	}
	if q.QueueLengthLimit <= 0 {
		refuse("queueLengthLimit", q.QueueLengthLimit, "must be positive")
	}
	switch {
	case q.Queues <= 0:
		refuse("queues", q.Queues, "must be positive")
	case q.Queues > maxQueues:
		refuse("queues", q.Queues, "must not be greater than %d", maxQueues)
	}
	switch {
	case q.HandSize <= 0:
		refuse("handSize", q.HandSize, "must be positive")
	case q.HandSize > q.Queues:
		refuse("handSize", q.HandSize, "should not be greater than queues (%d)", q.Queues)
	case shufflesharding.RequiredEntropyBits(int(q.Queues), int(q.HandSize)) > shufflesharding.MaxHashBits:
		refuse("handSize", q.HandSize, "required entropy bits of deckSize %d and handSize %d should not be greater than %d",
			q.Queues, q.HandSize, shufflesharding.MaxHashBits)
	}
	return errs
}
