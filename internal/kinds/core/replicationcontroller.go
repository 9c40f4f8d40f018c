package core

import (
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

type replicator = corev1.ReplicationController

var replicationController = kinds.Define(kinds.Spec[*replicator]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "ReplicationController", Resource: "replicationcontrollers",
		ShortNames: []string{"rc"}, Categories: []string{"all"}, Namespaced: true, OrphanByDefault: true,
	},
	Default: defaultReplicator,
	Rules: kinds.Rules[*replicator]{
		ReadOnly: []string{"status"}, Prepare: prepareReplicator, Validate: validateReplicator, Warn: podspec.WorkloadWarnings(replicatorTemplate),
	},
	Subresources: map[string]kinds.Rules[*replicator]{
		"status": {ReadOnly: []string{"spec"}, Validate: func(_ *kinds.Request, c, _ *replicator) field.ErrorList {
			s := &c.Status
			return podspec.ValidateReplicaCounts(s.ObservedGeneration, s.Replicas, s.ReadyReplicas, s.AvailableReplicas,
				podspec.Count{Field: "fullyLabeledReplicas", Value: s.FullyLabeledReplicas})
		}},
	},
	Scale: &kinds.Scale[*replicator]{
		Get: func(c *replicator) (int32, int32, string, error) {
			return *c.Spec.Replicas, c.Status.Replicas, labels.Set(c.Spec.Selector).String(), nil
		},
		Set: func(c *replicator, wanted int32) error { c.Spec.Replicas = &wanted; return nil },
	},
	SpecChanged: kinds.SpecDiffers[*replicator],
	Columns: []kinds.Column[*replicator]{
		kinds.NameColumn[*replicator](),
		podspec.CountColumn("Desired", corev1.ReplicationControllerSpec{}.SwaggerDoc()["replicas"], func(c *replicator) int32 { return *c.Spec.Replicas }),
		podspec.CountColumn("Current", corev1.ReplicationControllerStatus{}.SwaggerDoc()["replicas"], func(c *replicator) int32 { return c.Status.Replicas }),
		podspec.CountColumn("Ready", corev1.ReplicationControllerStatus{}.SwaggerDoc()["readyReplicas"], func(c *replicator) int32 { return c.Status.ReadyReplicas }),
		kinds.AgeColumn[*replicator](),
		podspec.ContainersColumn(1, replicatorTemplate),
		podspec.ImagesColumn(1, replicatorTemplate),
		podspec.SelectorColumn(func(c *replicator) string { return labels.FormatLabels(c.Spec.Selector) }),
	},
	Fields: map[string]func(*replicator) string{
		"status.replicas": func(c *replicator) string { return strconv.Itoa(int(c.Status.Replicas)) },
	},
})

// replicatorTemplate gives nil for a nil ReplicationController.
func replicatorTemplate(c *replicator) *corev1.PodTemplateSpec {
	if c == nil {
		return nil
	}
	return c.Spec.Template
}

func defaultReplicator(r *release.Release, c *replicator) {
	kinds.DefaultPointer(&c.Spec.Replicas, 1)
	template := c.Spec.Template
	if template == nil {
		return
	}
	if len(c.Spec.Selector) == 0 {
		c.Spec.Selector = maps.Clone(template.Labels)
	}
	if len(c.Labels) == 0 {
		c.Labels = maps.Clone(template.Labels)
	}
	podspec.DefaultTemplate(r, template)
}

func prepareReplicator(r *kinds.Request, c, old *replicator) {
	if old == nil {
		c.Status = corev1.ReplicationControllerStatus{}
	}
	if c.Spec.Template != nil {
		podspec.PrepareTemplate(r, c.Spec.Template, replicatorTemplate(old))
	}
}

func validateReplicator(r *kinds.Request, c, old *replicator) field.ErrorList {
	var p kinds.Problems
	path := field.NewPath("spec")
	p.Add(kinds.NotNegative(path.Child("minReadySeconds"), &c.Spec.MinReadySeconds)...)
	if len(c.Spec.Selector) == 0 {
		p.Missing(path.Child("selector"), "")
	}
	p.Add(kinds.NotNegative(path.Child("replicas"), c.Spec.Replicas)...)
	template, at := c.Spec.Template, path.Child("template")
	if template == nil {
		p.Missing(at, "")
		return p.Errors
	}
	p.Add(podspec.ValidateSelected(labels.Set(c.Spec.Selector).AsSelector(), template, at)...)
	p.Add(podspec.ValidateTemplate(r, template, replicatorTemplate(old), at)...)
	p.Add(podspec.ValidateLongRunning("ReplicationController", template, at)...)
	return p.Errors
}
