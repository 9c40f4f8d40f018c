// Package node holds the kinds of node.k8s.io.
package node

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

type class = nodev1.RuntimeClass

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind { return []*kinds.Kind{runtimeClass} }

var runtimeClass = kinds.Define(kinds.Spec[*class]{
	Info: kinds.Info{
		GroupVersion: nodev1.SchemeGroupVersion, Name: "RuntimeClass", Resource: "runtimeclasses",
		CreateOnUpdate: true, RequireVersion: true, AnyFinalizer: true,
	},
	Rules: kinds.Rules[*class]{Validate: validateClass, Warn: warnOfOldLabels},
	Columns: []kinds.Column[*class]{
		kinds.NameColumn[*class](),
		{Name: "Handler", Description: class{}.SwaggerDoc()["handler"], Cell: func(c *class, _ time.Time) any { return c.Handler }},
		kinds.AgeColumn[*class](),
	},
})

func validateClass(_ *kinds.Request, c, old *class) field.ErrorList {
	handler := field.NewPath("handler")
	errs := kinds.Invalid(handler, c.Handler, validation.IsDNS1123Label(c.Handler))
	if c.Overhead != nil {
		errs = append(errs, podspec.ValidateOverhead(c.Overhead.PodFixed, field.NewPath("overhead"))...)
	}
	if c.Scheduling != nil {
		errs = append(errs, validateScheduling(field.NewPath("scheduling"), c.Scheduling)...)
	}
	if old != nil {
		errs = append(errs, apivalidation.ValidateImmutableField(c.Handler, old.Handler, handler)...)
	}
	return errs
}

func validateScheduling(path *field.Path, scheduling *nodev1.Scheduling) field.ErrorList {
	timeless := kinds.Map(scheduling.Tolerations, func(t corev1.Toleration) corev1.Toleration {
		t.TolerationSeconds = nil
		return t
	})
	return slices.Concat(
		metavalidation.ValidateLabels(scheduling.NodeSelector, path.Child("nodeSelector")),
		// Kubernetes names the list twice in these paths.
		podspec.ValidateTolerations(scheduling.Tolerations, path.Child("tolerations", "tolerations")),
		kinds.Unique(path.Child("tolerations"), "", timeless))
}

func warnOfOldLabels(_ *kinds.Request, c, _ *class) []string {
	if c.Scheduling == nil {
		return nil
	}
	var warnings []string
	for _, key := range slices.Sorted(maps.Keys(c.Scheduling.NodeSelector)) {
		if advice := podspec.NodeLabelAdvice(key); advice != "" {
			warnings = append(warnings, "scheduling.nodeSelector: "+advice)
		}
	}
	return warnings
}
