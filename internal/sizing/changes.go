package sizing

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
)

// Change is a new size for one resource of one container, in millicores or bytes.
type Change struct {
	Container int // its place in spec.containers
	Resource  corev1.ResourceName
	From, To  int64 // the request
	Limit     int64 // zero leaves it as it is
	// OutOfBounds says that the request is missing, or outside what the recommendation lets a running pod keep.
	OutOfBounds bool
}

// Changes returns what would give a pod the recommended requests, as nearly as the policies and the namespace's
// LimitRanges allow. A pod with pod-level resources gets none: its containers must fit what was chosen for the whole.
func Changes(a *vpa.Autoscaler, pod *corev1.Pod, ranges []*corev1.LimitRange) (changes []Change) {
	if pod.Spec.Resources != nil {
		return nil
	}
	for i, container := range pod.Spec.Containers {
		recommendations := a.Status.Recommendation.ContainerRecommendations
		at := slices.IndexFunc(recommendations, func(r vpa.ContainerRecommendation) bool { return r.ContainerName == container.Name })
		if at < 0 {
			continue
		}
		recommended, policy := recommendations[at], a.Spec.PolicyFor(container.Name)
		for _, name := range vpa.Resources {
			target := Amount(recommended.Target, name)
			if target == 0 || !policy.Controls(name) {
				continue
			}
			c := Change{Container: i, Resource: name, From: Amount(container.Resources.Requests, name)}
			c.To, c.Limit = boundsOf(ranges, corev1.LimitTypeContainer, name).
				fit(Allowed(policy, name, target), c.From, Amount(container.Resources.Limits, name), policy.ControlledValues == vpa.RequestsOnly)
			c.OutOfBounds = c.From == 0 || c.From < Allowed(policy, name, Amount(recommended.LowerBound, name)) ||
				c.From > Allowed(policy, name, cmp.Or(Amount(recommended.UpperBound, name), largest))
			if c.To != c.From {
				changes = append(changes, c)
			}
		}
	}
	return fittingPod(changes, pod, ranges)
}

// Apply makes changes in a pod that is the caller's own.
func Apply(pod *corev1.Pod, changes []Change) {
	for _, c := range changes {
		resources := &pod.Spec.Containers[c.Container].Resources
		if resources.Requests == nil {
			resources.Requests = corev1.ResourceList{}
		}
		if resources.Requests[c.Resource] = Quantity(c.Resource, c.To); c.Limit != 0 {
			resources.Limits[c.Resource] = Quantity(c.Resource, c.Limit)
		}
	}
}

// bounds are the strictest figures of some LimitRanges. Zero means none.
type bounds struct {
	least, most int64
	ratio       float64 // of limit to request
}

func boundsOf(ranges []*corev1.LimitRange, limitType corev1.LimitType, name corev1.ResourceName) (b bounds) {
	for _, limitRange := range ranges {
		for _, item := range limitRange.Spec.Limits {
			if item.Type != limitType {
				continue
			}
			b.least = max(b.least, Amount(item.Min, name))
			b.most = atMost(cmp.Or(b.most, Amount(item.Max, name)), Amount(item.Max, name))
			if ratio, set := item.MaxLimitRequestRatio[name]; set && (b.ratio == 0 || ratio.AsApproximateFloat64() < b.ratio) {
				b.ratio = ratio.AsApproximateFloat64()
			}
		}
	}
	return b
}

// fit returns the request nearest to the wanted one that is valid, and the limit that goes with it, or 0 for the same.
// It gives the same again for its own result, or a pod would be updated for ever.
func (b bounds) fit(wanted, request, limit int64, keepLimit bool) (newRequest, newLimit int64) {
	wanted = atMost(max(wanted, b.least), b.most)
	if limit == 0 {
		return wanted, 0
	}
	if b.ratio > 0 && keepLimit {
		wanted = max(wanted, int64(math.Ceil(float64(limit)/b.ratio)))
	}
	if keepLimit {
		return min(wanted, limit), 0
	}
	request = cmp.Or(request, limit)
	if newLimit = scaled(wanted, limit, request); b.most != 0 && newLimit > b.most {
		// Rounded up, so that the ratio does not grow.
		return max(b.most-scaled(b.most, limit-request, limit), b.least), b.most
	}
	return wanted, newLimit
}

// fittingPod drops the changes to a resource whose sum over the pod a LimitRange would refuse.
func fittingPod(changes []Change, pod *corev1.Pod, ranges []*corev1.LimitRange) []Change {
	if len(changes) == 0 || len(ranges) == 0 {
		return changes
	}
	changed := pod.DeepCopy()
	Apply(changed, changes)
	options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
	requests, limits := resourcehelper.PodRequests(changed, options), resourcehelper.PodLimits(changed, options)
	return slices.DeleteFunc(changes, func(c Change) bool {
		b, request, limit := boundsOf(ranges, corev1.LimitTypePod, c.Resource), Amount(requests, c.Resource), Amount(limits, c.Resource)
		return request < b.least || b.most != 0 && max(request, limit) > b.most || b.ratio > 0 && float64(limit) > b.ratio*float64(request)
	})
}
