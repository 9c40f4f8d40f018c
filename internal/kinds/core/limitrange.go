package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var limitRange = kinds.Define(kinds.Spec[*corev1.LimitRange]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "LimitRange", Resource: "limitranges", ShortNames: []string{"limits"},
		Namespaced: true, CreateOnUpdate: true,
	},
	Default: defaultLimitRange,
	Rules: kinds.Rules[*corev1.LimitRange]{
		Prepare: func(_ *kinds.Request, l, old *corev1.LimitRange) {
			if old == nil && l.Name == "" {
				l.Name = string(uuid.NewUUID())
			}
		},
		Validate: validateLimitRange,
	},
})

func defaultLimitRange(_ *release.Release, l *corev1.LimitRange) {
	for i := range l.Spec.Limits {
		item := &l.Spec.Limits[i]
		podspec.RoundUp(item.Max, item.Min, item.Default, item.DefaultRequest, item.MaxLimitRequestRatio)
		if item.Type == corev1.LimitTypeContainer {
			fillResources(&item.Default, item.Max)
			fillResources(&item.DefaultRequest, item.Default)
			fillResources(&item.DefaultRequest, item.Min)
		}
	}
}

func fillResources(list *corev1.ResourceList, from corev1.ResourceList) {
	if filled := from.DeepCopy(); len(filled) > 0 {
		maps.Copy(filled, *list)
		*list = filled
	}
}

func validateLimitRange(_ *kinds.Request, l, _ *corev1.LimitRange) field.ErrorList {
	var p kinds.Problems
	types := sets.New[corev1.LimitType]()
	for i, item := range l.Spec.Limits {
		path := field.NewPath("spec", "limits").Index(i)
		p.Invalid(path.Child("type"), item.Type, limitTypeFaults(item.Type)...)
		if types.Has(item.Type) {
			p.Add(field.Duplicate(path.Child("type"), item.Type))
		}
		types.Insert(item.Type)
		p.Add(validateLimitItem(item, path)...)
	}
	return p.Errors
}

func limitTypeFaults(limitType corev1.LimitType) []string {
	faults := validation.IsQualifiedName(string(limitType))
	standard := []corev1.LimitType{corev1.LimitTypePod, corev1.LimitTypeContainer, corev1.LimitTypePersistentVolumeClaim}
	if len(faults) == 0 && !strings.Contains(string(limitType), "/") && !slices.Contains(standard, limitType) {
		return []string{"must be a standard limit type or fully qualified"}
	}
	return faults
}

func validateLimitItem(item corev1.LimitRangeItem, path *field.Path) field.ErrorList {
	var p kinds.Problems
	validName := podspec.ValidateResourceName
	if item.Type == corev1.LimitTypePod || item.Type == corev1.LimitTypeContainer {
		validName = podspec.ValidateContainerResourceName
	}
	names := sets.New[corev1.ResourceName]()
	check := func(listName string, list corev1.ResourceList) {
		for _, name := range slices.Sorted(maps.Keys(list)) {
			names.Insert(name)
			p.Add(validName(name, path.Child(listName).Key(string(name)))...)
		}
	}
	checkDefaults := func(listName string, list *corev1.ResourceList) {
		if item.Type == corev1.LimitTypePod && len(*list) > 0 {
			p.Forbid(path.Child(listName), "may not be specified when `type` is 'Pod'")
			*list = nil
		}
		check(listName, *list)
	}
	check("max", item.Max)
	check("min", item.Min)
	checkDefaults("default", &item.Default)
	checkDefaults("defaultRequest", &item.DefaultRequest)
	if item.Type == corev1.LimitTypePersistentVolumeClaim &&
		amountOf(item.Min, corev1.ResourceStorage) == nil && amountOf(item.Max, corev1.ResourceStorage) == nil {
		p.Missing(path.Child("limits"), "either minimum or maximum storage value is required, but neither was provided")
	}
	check("maxLimitRequestRatio", item.MaxLimitRequestRatio)
	for _, name := range sets.List(names) {
		p.Add(validateLimitOrder(item, name, path)...)
	}
	return p.Errors
}

func amountOf(list corev1.ResourceList, name corev1.ResourceName) *resource.Quantity {
	if amount, set := list[name]; set {
		return &amount
	}
	return nil
}

// validateLimitOrder requires min ≤ defaultRequest ≤ default ≤ max, and a ratio that fits between min and max.
func validateLimitOrder(item corev1.LimitRangeItem, name corev1.ResourceName, path *field.Path) field.ErrorList {
	var p kinds.Problems
	least, most := amountOf(item.Min, name), amountOf(item.Max, name)
	request, limit := amountOf(item.DefaultRequest, name), amountOf(item.Default, name)
	at := func(listName string) *field.Path { return path.Child(listName).Key(string(name)) }
	ordered := func(listName, lowName string, low *resource.Quantity, highName string, high *resource.Quantity) {
		if low != nil && high != nil && low.Cmp(*high) > 0 {
			p.Invalid(at(listName), low.String(), fmt.Sprintf("%s value %s is greater than %s value %s", lowName, low, highName, high))
		}
	}
	ordered("min", "min", least, "max", most)
	ordered("defaultRequest", "min", least, "default request", request)
	ordered("defaultRequest", "default request", request, "max", most)
	ordered("defaultRequest", "default request", request, "default limit", limit)
	ordered("default", "min", least, "default", limit)
	ordered("default", "default", limit, "max", most)
	if ratio := amountOf(item.MaxLimitRequestRatio, name); ratio != nil {
		p.Invalid(at("maxLimitRequestRatio"), ratio.String(), ratioFaults(ratio, least, most)...)
	}
	if !podspec.CanOvercommit(name) && request != nil && limit != nil && request.Cmp(*limit) != 0 {
		p.Invalid(at("defaultRequest"), request.String(),
			fmt.Sprintf("default value %s must equal to defaultRequest value %s in %s", limit, request, name))
	}
	return p.Errors
}

func ratioFaults(ratio, least, most *resource.Quantity) []string {
	var faults []string
	if ratio.CmpInt64(1) < 0 {
		faults = append(faults, fmt.Sprintf("ratio %s is less than 1", ratio))
	}
	if least == nil || most == nil {
		return faults
	}
	// Whole thousandths divide exactly where fractions would not.
	thousandths := func(q *resource.Quantity) float64 {
		if q.Value() < resource.MaxMilliValue {
			return float64(q.MilliValue())
		}
		return float64(q.Value()) * 1000
	}
	if widest := thousandths(most) / thousandths(least); thousandths(ratio)/1000 > widest {
		faults = append(faults, fmt.Sprintf("ratio %s is greater than max/min = %f", ratio, widest))
	}
	return faults
}
