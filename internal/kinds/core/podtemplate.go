package core

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var podTemplate = kinds.Define(kinds.Spec[*corev1.PodTemplate]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "PodTemplate", Resource: "podtemplates", Namespaced: true, ReturnDeleted: true,
	},
	Default: func(r *release.Release, t *corev1.PodTemplate) { podspec.DefaultTemplate(r, &t.Template) },
	Rules: kinds.Rules[*corev1.PodTemplate]{
		Prepare: func(r *kinds.Request, t, old *corev1.PodTemplate) {
			podspec.PrepareTemplate(r, &t.Template, templateOf(old))
		},
		Validate: func(r *kinds.Request, t, old *corev1.PodTemplate) field.ErrorList {
			return podspec.ValidateTemplate(r, &t.Template, templateOf(old), field.NewPath("template"))
		},
		Warn: func(r *kinds.Request, t, old *corev1.PodTemplate) []string {
			if old != nil && t.Generation == old.Generation {
				return nil
			}
			return podspec.TemplateWarnings(r, &t.Template, field.NewPath("template"))
		},
	},
	SpecChanged: func(t, old *corev1.PodTemplate) bool {
		return !apiequality.Semantic.DeepEqual(&t.Template, &old.Template)
	},
	Columns: []kinds.Column[*corev1.PodTemplate]{
		kinds.NameColumn[*corev1.PodTemplate](),
		podspec.ContainersColumn(0, templateOf),
		podspec.ImagesColumn(0, templateOf),
		{Name: "Pod Labels", Description: "The labels that pods made from the template get.", Cell: func(t *corev1.PodTemplate, _ time.Time) any {
			return labels.FormatLabels(t.Template.Labels)
		}},
	},
})

// templateOf gives nil for a nil PodTemplate.
func templateOf(t *corev1.PodTemplate) *corev1.PodTemplateSpec {
	if t == nil {
		return nil
	}
	return &t.Template
}
