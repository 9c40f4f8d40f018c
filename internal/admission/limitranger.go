package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// limitRanger fills in and enforces the namespace's LimitRanges.
type limitRanger struct {
	limitRanges client.Typed[*corev1.LimitRange]
}

func newLimitRanger(config Config) k8sadmission.Interface {
	l := limitRanger{client.LimitRanges.On(config.Client)}
	return plugin{mutate: l.mutate, validate: l.validate}
}

// applicable returns the ranges that govern the request: none unless it sets the size of a pod or a claim.
func (l limitRanger) applicable(ctx context.Context, a k8sadmission.Attributes) ([]*corev1.LimitRange, error) {
	_, newPod := written[*corev1.Pod](a, k8sadmission.Create)
	_, claim := written[*corev1.PersistentVolumeClaim](a, k8sadmission.Create, k8sadmission.Update)
	_, isPod := a.GetObject().(*corev1.Pod)
	if resize := isPod && a.GetSubresource() == "resize"; !newPod && !claim && !resize {
		return nil, nil
	}
	// A range that came later must not keep finalizers from being removed.
	if old, ok := a.GetOldObject().(metav1.Object); ok && a.GetOperation() == k8sadmission.Update && old.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	return l.limitRanges.List(ctx, a.GetNamespace())
}

func (l limitRanger) mutate(ctx context.Context, a k8sadmission.Attributes) error {
	pod, ok := a.GetObject().(*corev1.Pod)
	if !ok {
		return nil
	}
	ranges, err := l.applicable(ctx, a)
	for _, limitRange := range ranges {
		applyDefaultSizes(pod, limitRange)
	}
	return err
}

func applyDefaultSizes(pod *corev1.Pod, limitRange *corev1.LimitRange) {
	requests, limits := corev1.ResourceList{}, corev1.ResourceList{}
	for _, item := range limitRange.Spec.Limits {
		if item.Type == corev1.LimitTypeContainer {
			maps.Copy(requests, item.DefaultRequest)
			maps.Copy(limits, item.Default)
		}
	}
	var notes []string
	apply := func(containers []corev1.Container, role string) {
		for i := range containers {
			c := &containers[i]
			if names := fillMissing(&c.Resources.Requests, requests); names != "" {
				notes = append(notes, fmt.Sprintf("%s request for %s %s", names, role, c.Name))
			}
			if names := fillMissing(&c.Resources.Limits, limits); names != "" {
				notes = append(notes, fmt.Sprintf("%s limit for %s %s", names, role, c.Name))
			}
		}
	}
	apply(pod.Spec.Containers, "container")
	apply(pod.Spec.InitContainers, "init container")
	if len(notes) > 0 {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "kubernetes.io/limit-ranger", "LimitRanger plugin set: "+strings.Join(notes, "; "))
	}
}

// fillMissing copies the defaults that list lacks, and names them.
func fillMissing(list *corev1.ResourceList, defaults corev1.ResourceList) string {
	var filled []string
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		if _, set := (*list)[name]; set {
			continue
		}
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[name] = defaults[name].DeepCopy()
		filled = append(filled, string(name))
	}
	return strings.Join(filled, ", ")
}

func (l limitRanger) validate(ctx context.Context, a k8sadmission.Attributes) error {
	ranges, err := l.applicable(ctx, a)
	for _, limitRange := range ranges {
		var breaches []error
		for _, item := range limitRange.Spec.Limits {
			for _, size := range sizesOf(a.GetObject(), item.Type) {
				breaches = append(breaches, checkSize(item, size)...)
			}
		}
		if all := utilerrors.NewAggregate(breaches); all != nil {
			return forbidden(a, all)
		}
	}
	return err
}

// sizesOf returns the parts of an object that limits of this type bound.
func sizesOf(obj any, limitType corev1.LimitType) (sizes []corev1.ResourceRequirements) {
	switch obj := obj.(type) {
	case *corev1.PersistentVolumeClaim:
		if limitType == corev1.LimitTypePersistentVolumeClaim {
			sizes = append(sizes, corev1.ResourceRequirements{Requests: obj.Spec.Resources.Requests})
		}
	case *corev1.Pod:
		if limitType == corev1.LimitTypePod {
			options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
			sizes = append(sizes, corev1.ResourceRequirements{
				Requests: resourcehelper.PodRequests(obj, options), Limits: resourcehelper.PodLimits(obj, options),
			})
		}
		if limitType == corev1.LimitTypeContainer {
			for _, c := range slices.Concat(obj.Spec.Containers, obj.Spec.InitContainers) {
				sizes = append(sizes, c.Resources)
			}
		}
	}
	return sizes
}

// checkSize returns one entry for each of the item's bounds: nil where it is kept.
func checkSize(item corev1.LimitRangeItem, size corev1.ResourceRequirements) (breaches []error) {
	each := func(bounds corev1.ResourceList, check func(bound) error) {
		for _, name := range slices.Sorted(maps.Keys(bounds)) {
			b := bound{limitType: item.Type, name: name, value: bounds[name]}
			b.request, b.hasRequest = size.Requests[name]
			b.limit, b.hasLimit = size.Limits[name]
			breaches = append(breaches, check(b))
		}
	}
	each(item.Min, bound.checkMinimum)
	each(item.Max, bound.checkMaximum)
	if item.Type != corev1.LimitTypePersistentVolumeClaim {
		each(item.MaxLimitRequestRatio, bound.checkRatio)
	}
	return breaches
}

// bound is one figure of a LimitRange beside what the object asks for.
type bound struct {
	limitType             corev1.LimitType
	name                  corev1.ResourceName
	value, request, limit resource.Quantity
	hasRequest, hasLimit  bool
}

func (b bound) checkMinimum() error {
	rule := fmt.Sprintf("minimum %s usage per %s is %s", b.name, b.limitType, &b.value)
	switch {
	case !b.hasRequest:
		return fmt.Errorf("%s.  No request is specified", rule)
	case b.request.Cmp(b.value) < 0:
		return fmt.Errorf("%s, but request is %s", rule, &b.request)
	case b.hasLimit && b.limit.Cmp(b.value) < 0:
		return fmt.Errorf("%s, but limit is %s", rule, &b.limit)
	}
	return nil
}

func (b bound) checkMaximum() error {
	rule := fmt.Sprintf("maximum %s usage per %s is %s", b.name, b.limitType, &b.value)
	claim := b.limitType == corev1.LimitTypePersistentVolumeClaim
	switch {
	case claim && !b.hasRequest:
		return fmt.Errorf("%s.  No request is specified", rule)
	case !claim && !b.hasLimit:
		return fmt.Errorf("%s.  No limit is specified", rule)
	case b.limit.Cmp(b.value) > 0:
		return fmt.Errorf("%s, but limit is %s", rule, &b.limit)
	case b.request.Cmp(b.value) > 0:
		return fmt.Errorf("%s, but request is %s", rule, &b.request)
	}
	return nil
}

func (b bound) checkRatio() error {
	rule := fmt.Sprintf("%s max limit to request ratio per %s is %s", b.name, b.limitType, &b.value)
	switch {
	case b.request.IsZero():
		return fmt.Errorf("%s, but no request is specified or request is 0", rule)
	case b.limit.IsZero():
		return fmt.Errorf("%s, but no limit is specified or limit is 0", rule)
	}
	// The margin absorbs floating-point error, so that a ratio exactly at the bound passes.
	if ratio := b.limit.AsApproximateFloat64() / b.request.AsApproximateFloat64(); ratio > b.value.AsApproximateFloat64()*(1+1e-12) {
		return fmt.Errorf("%s, but provided ratio is %f", rule, ratio)
	}
	return nil
}
