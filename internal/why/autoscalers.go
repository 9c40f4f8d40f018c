package why

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// scalingFixes know an autoscaler's troubles by a piece of the reason or message. The first that matches applies.
var scalingFixes = []struct{ text, fix string }{
	{"missing request for", "Give every container of the target a request for that resource: utilization is a share of it."},
	{"FailedGetScale", "Create the target, or correct scaleTargetRef."},
	{"ScalingDisabled", "Scale the target to 1 or more: at 0 the autoscaler leaves it alone."},
	{"AmbiguousSelector", "Delete all but one of the autoscalers that select these pods."},
	{"ConfigUnsupported", "Create the target, or correct targetRef."},
	{"NoPodsMatched", "Start the target's pods, or correct targetRef."},
	{"custom metrics API", "Install or repair an adapter that serves that metric at custom.metrics.k8s.io."},
	{"external metrics API", "Install or repair an adapter that serves that metric at external.metrics.k8s.io."},
	{"unable to fetch metrics", "Install or repair metrics-server, which serves metrics.k8s.io."},
	{"", "Wait a minute if the target's pods are new. Otherwise check that they run, and that kubectl top pod shows them."},
}

// examineAutoscaler is for both kinds.
func (f finding) examineAutoscaler(obj *object) {
	f.wrong("cannot scale")
	conditions := conditionsOf(obj)
	for _, c := range conditions {
		if c.bad() && !f.explained() { // the later ones follow from the first
			reason := cmp.Or(c.Reason, c.Type)
			known := slices.IndexFunc(scalingFixes, func(known struct{ text, fix string }) bool { return strings.Contains(reason+c.Message, known.text) })
			f.blameCondition(c, scalingFixes[known].fix)
		}
	}
	switch {
	case f.explained():
		f.follow(f.targetOf(obj))
	case len(conditions) == 0:
		f.blameController()
	default:
		f.fine("is ready")
	}
}

func (f finding) targetOf(autoscaler *object) *object {
	for _, field := range []string{"scaleTargetRef", "targetRef"} {
		if ref, found, _ := unstructured.NestedStringMap(autoscaler.Object, "spec", field); found {
			target, _ := f.get(schema.FromAPIVersionAndKind(ref["apiVersion"], ref["kind"]).GroupKind(), f.Namespace, ref["name"])
			return target
		}
	}
	return nil
}
