package registry

import (
	"context"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// ScaleKind is what every scale subresource serves.
var ScaleKind = kinds.Define(kinds.Spec[*autoscalingv1.Scale]{
	Info:  kinds.Info{GroupVersion: autoscalingv1.SchemeGroupVersion, Name: "Scale", Resource: "scale"},
	Rules: kinds.Rules[*autoscalingv1.Scale]{Verbs: []string{"get", "patch", "update"}},
	Columns: []kinds.Column[*autoscalingv1.Scale]{
		{Name: "Name", Cell: func(s *autoscalingv1.Scale, _ time.Time) any { return s.Name }},
		{Name: "Desired", Type: "integer", Cell: func(s *autoscalingv1.Scale, _ time.Time) any { return s.Spec.Replicas }},
		{Name: "Available", Type: "integer", Cell: func(s *autoscalingv1.Scale, _ time.Time) any { return s.Status.Replicas }},
		kinds.AgeColumn[*autoscalingv1.Scale](),
	},
})

func scaleOf(kind *kinds.Kind, parent object.Object) (*autoscalingv1.Scale, error) {
	wanted, current, selector, err := kind.Scale.Get(parent)
	if err != nil {
		return nil, err
	}
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Name: parent.GetName(), Namespace: parent.GetNamespace(), UID: parent.GetUID(),
			ResourceVersion: parent.GetResourceVersion(), CreationTimestamp: parent.GetCreationTimestamp(),
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: wanted},
		Status: autoscalingv1.ScaleStatus{Replicas: current, Selector: selector},
	}, nil
}

// updateScale lets admission see the Scale, and then writes the parent under its own rules.
func (r *Registry) updateScale(ctx context.Context, w *Write, entry *store.Entry, old object.Object, edit edit) (object.Object, error) {
	live, err := scaleOf(w.Kind, old)
	if err != nil {
		return nil, err
	}
	owners := managedfields.NewScaleHandler(old.GetManagedFields(), w.Kind.GroupVersion, r.replicasPaths(w.Kind))
	if live.ManagedFields, err = owners.ToSubresource(); err != nil {
		return nil, err
	}
	edited, err := edit(live)
	if err != nil {
		return nil, err
	}
	if err := r.mutate(ctx, w.updateReview(), edited, live); err != nil {
		return nil, err
	}
	scale := edited.(*autoscalingv1.Scale)
	if errs := apivalidation.ValidateNonnegativeField(int64(scale.Spec.Replicas), field.NewPath("spec", "replicas")); len(errs) > 0 {
		return nil, Invalid(ScaleKind.GroupVersionKind().GroupKind(), w.Name, errs)
	}
	if err := checkVersion(w.Target, scale, old); err != nil {
		return nil, err
	}
	parent := object.Copy(old)
	if err := w.Kind.Scale.Set(parent, scale.Spec.Replicas); err != nil {
		return nil, err
	}
	fields, err := owners.ToParent(scale.ManagedFields)
	if err != nil {
		return nil, err
	}
	parent.SetManagedFields(fields)
	if err := r.settle(ctx, w, parent, old); err != nil {
		return nil, err
	}
	if err := r.approve(ctx, w.updateReview(), scale, live); err != nil {
		return nil, err
	}
	if parent, err = r.commit(ctx, w.Target, parent, entry, w.DryRun); err != nil {
		return nil, err
	}
	return scaleOf(w.Kind, parent)
}

func (r *Registry) replicasPaths(kind *kinds.Kind) managedfields.ResourcePathMappings {
	paths := managedfields.ResourcePathMappings{}
	for _, version := range (scheme{r, kind}).versions() {
		var path fieldpath.Path
		if version.Scale != nil {
			names := version.Scale.ReplicasKey
			if names == nil {
				names = []string{"spec", "replicas"}
			}
			for _, name := range names {
				path = append(path, fieldpath.FieldNameElement(name))
			}
		}
		paths[version.GroupVersion.String()] = path
	}
	return paths
}
