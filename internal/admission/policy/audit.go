package policy

import (
	"encoding/json"

	"k8s.io/apiserver/pkg/admission"
)

const failureAnnotation = "validation.policy.admission.k8s.io/validation_failure"

// firstFailureOnly logs one failure a request under the Audit action, as the Kubernetes that Pinnace serves does. The
// library is newer, and would log them all.
type firstFailureOnly struct{ admission.Attributes }

func (a firstFailureOnly) AddAnnotation(key, value string) error {
	var failures []json.RawMessage
	if key == failureAnnotation && json.Unmarshal([]byte(value), &failures) == nil && len(failures) > 1 {
		value = "[" + string(failures[0]) + "]"
	}
	return a.Attributes.AddAnnotation(key, value)
}
