package rehearsal

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinnace-k8s/pinnace/internal/upgrade/check"
)

// problem is what one cluster made of one object.
type problem struct {
	object check.Object
	rule   check.Rule
	detail string
}

type problemKey struct {
	object *unstructured.Unstructured
	rule   check.Rule
	detail string
}

// key leaves out the wording of a refusal, which may change with the version.
func (p problem) key() problemKey {
	if p.rule == check.Refused || p.rule == check.Unschedulable {
		p.detail = ""
	}
	return problemKey{p.object.Unstructured, p.rule, p.detail}
}

// addTo makes a finding of a problem. One that the source's version has too does not block.
func (p problem) addTo(report *check.Report, isOld bool) {
	severity, message, fix := check.Blocking, "", ""
	switch p.rule {
	case check.Refused:
		message, fix = "Kubernetes %s refuses it: %s", "Change the object so that it is accepted."
	case check.LostField:
		message, fix = "Kubernetes %s drops its field %s.", "Remove the field, or turn on the feature gate that it needs."
	case check.Unschedulable:
		message, fix = "Kubernetes %s finds no node for its pod: %s", "Change its requests, selectors or tolerations, or add a node that fits."
		if p.object.Live && nodeOf(p.object) == "" {
			severity = check.Warning // it does not run now either
		}
	default:
		if isOld {
			return
		}
		severity, message, fix = check.Warning, "Kubernetes %s warns: %s", "Do as the warning says."
	}
	message = fmt.Sprintf(message, report.Target, p.detail)
	if isOld {
		severity, message = check.Warning, fmt.Sprintf("%s (The same goes for %s.)", message, report.Source)
	}
	report.Add(p.rule, severity, p.object.Place(), message, fix)
}
