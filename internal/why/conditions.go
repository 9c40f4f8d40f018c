package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type condition struct{ Type, Status, Reason, Message string }

// conditionsOf takes what it can from any kind's status.conditions.
func conditionsOf(obj *object) (all []condition) {
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	list, _ := field.([]any)
	for _, item := range list {
		fields, _ := item.(map[string]any)
		text := func(name string) string {
			value, _ := fields[name].(string)
			return value
		}
		all = append(all, condition{text("type"), text("status"), text("reason"), text("message")})
	}
	return all
}

// By convention, these conditions are true when all is well, and those when it is not.
var (
	goodConditions = []string{"Available", "Established", "NamesAccepted", "Accepted", "Programmed", "Synced", "Healthy", "AbleToScale", "ScalingActive", "RecommendationProvided"}
	badConditions  = []string{"Failed", "Degraded", "Stalled", "Denied", "Error", "ConfigUnsupported"}
)

func (c condition) bad() bool {
	good := strings.HasSuffix(c.Type, "Ready") || slices.Contains(goodConditions, c.Type)
	return good && c.Status != "True" || slices.Contains(badConditions, c.Type) && c.Status == "True"
}

// examineConditions is for kinds that are known only by convention, such as custom resources.
func (f finding) examineConditions(obj *object) {
	f.wrong("is not ready")
	conditions := conditionsOf(obj)
	if f.follow(f.owned(deployments, statefulSets, daemonSets, jobs, pods, claims)...); obj.GroupVersionKind().GroupKind() == apiServices {
		if name, _, _ := unstructured.NestedString(obj.Object, "spec", "service", "name"); name != "" {
			namespace, _, _ := unstructured.NestedString(obj.Object, "spec", "service", "namespace")
			f.followService(namespace, name)
		}
	}
	fix := "Change what that condition names. The log of the controller for " + f.Kind + " objects may say more."
	if f.explained() {
		fix = ""
	}
	for _, c := range conditions {
		if c.bad() {
			f.blameCondition(c, fix)
		}
	}
	observed, reported, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	switch {
	case f.explained():
	case reported && observed < obj.GetGeneration():
		f.blameController()
	case len(conditions) > 0:
		f.fine("is ready")
	default:
		f.fine("exists, and reports nothing wrong")
	}
}

func (f finding) blameCondition(c condition, fix string) {
	f.because(Cause{Reason: cmp.Or(c.Reason, c.Type), Message: fmt.Sprintf("Its condition %s is %s.", c.Type, c.Status), Details: []string{cmp.Or(c.Message, c.Reason)}, Fix: fix})
}

func nodeCondition(node *corev1.Node, conditionType corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return corev1.NodeCondition{Status: corev1.ConditionUnknown}
}

func nodeReady(node *corev1.Node) bool {
	return nodeCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}

func (f finding) examineNode(node *corev1.Node) {
	f.wrong("is not ready")
	switch ready := nodeCondition(node, corev1.NodeReady); ready.Status {
	case corev1.ConditionUnknown:
		f.because(Cause{
			Reason: "NodeUnreachable", Message: "It is unreachable: its kubelet does not report.",
			Fix: "Start the machine or its kubelet, and check its network. If it is gone for good: kubectl delete node " + node.Name,
		})
	case corev1.ConditionFalse:
		f.because(Cause{Reason: "NodeNotReady", Message: "Its kubelet reports a fault.", Details: []string{ready.Message}, Fix: "Repair what the kubelet's message names."})
	default:
		f.wrong("is ready, but takes no new pods")
	}
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable} {
		if c := nodeCondition(node, pressure); c.Status == corev1.ConditionTrue {
			f.because(Cause{Reason: string(pressure), Message: "It has " + string(pressure) + ".", Details: []string{c.Message}, Fix: "Free or repair that resource on the machine."})
		}
	}
	if node.Spec.Unschedulable {
		f.because(Cause{Reason: "Cordoned", Message: "It is cordoned.", Fix: "kubectl uncordon " + node.Name})
	}
	if !f.explained() {
		f.fine("is ready")
	}
}
