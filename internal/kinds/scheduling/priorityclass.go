// Package scheduling holds the kinds of scheduling.k8s.io.
package scheduling

import (
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const highestUserPriority = 1_000_000_000

// systemPriorities are the only classes that may have the prefix "system-".
var systemPriorities = map[string]int32{
	"system-cluster-critical": 2 * highestUserPriority,
	"system-node-critical":    2*highestUserPriority + 1000,
}

type class = schedulingv1.PriorityClass

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind { return []*kinds.Kind{priorityClass} }

var priorityClass = kinds.Define(kinds.Spec[*class]{
	Info: kinds.Info{
		GroupVersion: schedulingv1.SchemeGroupVersion, Name: "PriorityClass", Resource: "priorityclasses",
		ShortNames: []string{"pc"},
	},
	Default: func(_ *release.Release, c *class) {
		kinds.DefaultPointer(&c.PreemptionPolicy, corev1.PreemptLowerPriority)
	},
	Rules:       kinds.Rules[*class]{Validate: validatePriorityClass},
	SpecChanged: func(_, _ *class) bool { return false },
	CheckDelete: func(c *class) error {
		if _, system := systemPriorities[c.Name]; !system {
			return nil
		}
		return apierrors.NewForbidden(schedulingv1.Resource("priorityclasses"), c.Name,
			errors.New("this is a system priority class and cannot be deleted"))
	},
	Columns: []kinds.Column[*class]{
		kinds.NameColumn[*class](),
		{Name: "Value", Type: "integer", Description: class{}.SwaggerDoc()["value"],
			Cell: func(c *class, _ time.Time) any { return int64(c.Value) }},
		{Name: "Global-Default", Type: "boolean", Description: class{}.SwaggerDoc()["globalDefault"],
			Cell: func(c *class, _ time.Time) any { return c.GlobalDefault }},
		kinds.AgeColumn[*class](),
		{Name: "PreemptionPolicy", Minors: "32-", Description: class{}.SwaggerDoc()["preemptionPolicy"],
			Cell: func(c *class, _ time.Time) any { return string(ptr.Deref(c.PreemptionPolicy, "")) }},
	},
})

func validatePriorityClass(_ *kinds.Request, c, old *class) field.ErrorList {
	var errs field.ErrorList
	value, policy := field.NewPath("value"), field.NewPath("preemptionPolicy")
	if old != nil {
		if c.Value != old.Value {
			errs = append(errs, field.Forbidden(value, "may not be changed in an update."))
		}
		return append(errs, apivalidation.ValidateImmutableField(c.PreemptionPolicy, old.PreemptionPolicy, policy)...)
	}
	if strings.HasPrefix(c.Name, "system-") {
		if fault := systemClassFault(c); fault != "" {
			errs = append(errs, field.Forbidden(field.NewPath("metadata", "name"),
				"priority class names with 'system-' prefix are reserved for system use only. error: "+fault))
		}
	} else if c.Value > highestUserPriority {
		errs = append(errs, field.Forbidden(value,
			fmt.Sprintf("maximum allowed value of a user defined priority is %d", highestUserPriority)))
	}
	return append(errs, kinds.RequireOneOf(policy, *c.PreemptionPolicy, corev1.PreemptLowerPriority, corev1.PreemptNever)...)
}

func systemClassFault(c *class) string {
	switch value, known := systemPriorities[c.Name]; {
	case !known:
		return c.Name + " is not a known system priority class"
	case c.Value != value:
		return fmt.Sprintf("value of %s PriorityClass must be %d", c.Name, value)
	case c.GlobalDefault:
		return fmt.Sprintf("globalDefault of %s PriorityClass must be false", c.Name)
	}
	return ""
}
