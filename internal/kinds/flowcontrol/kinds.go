// Package flowcontrol holds the kinds of flowcontrol.apiserver.k8s.io.
package flowcontrol

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{flowSchema, priorityLevel, betaFlowSchema, betaPriorityLevel}
}

func validateConditionTypes[C any](conditions []C, typeOf func(C) string) field.ErrorList {
	path, types := field.NewPath("status", "conditions"), kinds.Map(conditions, typeOf)
	errs := kinds.Unique(path, "type", types)
	for i, name := range types {
		if name == "" {
			errs = append(errs, field.Required(path.Index(i).Child("type"), "must not be empty"))
		}
	}
	return errs
}
