package history

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/parallel"
)

// lastMinorWithNullTimes is the last release whose clients write an unset creationTimestamp as null. kubectl
// compares a revision's bytes with its own encoding to see that a rollback is not needed.
const lastMinorWithNullTimes = 33

// Subject is an object whose templates are kept.
type Subject struct {
	Owner      ownership.Owner
	Selector   labels.Selector
	Template   *corev1.PodTemplateSpec
	HashLabel  string
	Collisions *int32
}

// History is a subject's revisions.
type History struct {
	Revisions  []*appsv1.ControllerRevision // lowest number first; the last has the subject's template
	Collisions *int32                       // for the subject's status
}

// Latest returns the revision that has the subject's template.
func (h History) Latest() *appsv1.ControllerRevision { return h.Revisions[len(h.Revisions)-1] }

// Record makes the subject's template its latest revision, by creating one or by renumbering one that has it.
func Record(ctx context.Context, env controller.Env, s Subject) (History, error) {
	revisions, err := ownership.Claim(ctx, env.Client, client.ControllerRevisions, s.Owner, ownership.Matching[*appsv1.ControllerRevision](s.Selector))
	if err != nil {
		return History{}, err
	}
	slices.SortFunc(revisions, func(a, b *appsv1.ControllerRevision) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Name, b.Name))
	})
	h := History{Revisions: revisions, Collisions: s.Collisions}
	next := int64(1)
	if len(revisions) > 0 {
		next = h.Latest().Revision + 1
	}
	for i, revision := range slices.Backward(revisions) {
		if !holds(revision, s.Template) {
			continue
		}
		if i < len(revisions)-1 {
			renumbered := *revision
			renumbered.Revision = next
			revision, err = client.ControllerRevisions.On(env.Client).Update(ctx, &renumbered)
			h.Revisions = append(slices.Delete(revisions, i, i+1), revision)
		}
		return h, err
	}
	return h, h.create(ctx, env, s, next)
}

func (h *History) create(ctx context.Context, env controller.Env, s Subject, number int64) error {
	data, err := encode(s.Template, env.Release.Minor() <= lastMinorWithNullTimes)
	if err != nil {
		return err
	}
	revisions := client.ControllerRevisions.On(env.Client)
	for {
		hash := Hash(s.Template, h.Collisions)
		name := Name(s.Owner.GetName(), hash)
		revision, err := revisions.Create(ctx, &appsv1.ControllerRevision{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: s.Owner.GetNamespace(), Name: name,
				Labels: controller.With(s.Template.Labels, s.HashLabel, hash), Annotations: s.Owner.GetAnnotations(),
				OwnerReferences: []metav1.OwnerReference{s.Owner.Reference()},
			},
			Data: runtime.RawExtension{Raw: data}, Revision: number,
		})
		if apierrors.IsAlreadyExists(err) {
			revision, err = revisions.GetLatest(ctx, s.Owner.GetNamespace(), name)
			if err == nil && !holds(revision, s.Template) {
				h.Collisions = new(ptr.Deref(h.Collisions, 0) + 1)
				continue
			}
		}
		h.Revisions = append(h.Revisions, revision)
		return err
	}
}

// Prune deletes the oldest revisions that are not in use, until limit of them are left.
func (h History) Prune(ctx context.Context, c client.Interface, limit *int32, inUse func(*appsv1.ControllerRevision) bool) error {
	unused := slices.DeleteFunc(slices.Clone(h.Revisions[:len(h.Revisions)-1]), inUse)
	excess := len(unused) - max(int(ptr.Deref(limit, math.MaxInt32)), 0)
	return parallel.Each(unused[:max(excess, 0)], func(revision *appsv1.ControllerRevision) error {
		return controller.Delete(ctx, c, client.ControllerRevisions.Resource, revision)
	})
}

// Template returns the template that a revision keeps.
func Template(revision *appsv1.ControllerRevision) (*corev1.PodTemplateSpec, error) {
	var patch struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	if err := json.Unmarshal(revision.Data.Raw, &patch); err != nil {
		return nil, fmt.Errorf("ControllerRevision %s holds no pod template: %w", revision.Name, err)
	}
	return &patch.Spec.Template, nil
}

func holds(revision *appsv1.ControllerRevision, template *corev1.PodTemplateSpec) bool {
	kept, err := Template(revision)
	return err == nil && equality.Semantic.DeepEqual(kept, template)
}

// encode returns the patch with which kubectl rolls back to a template.
func encode(template *corev1.PodTemplateSpec, nullTime bool) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(template.DeepCopy())
	if err != nil {
		return nil, err
	}
	fields["$patch"] = "replace"
	if metadata, ok := fields["metadata"].(map[string]any); ok && nullTime && metadata["creationTimestamp"] == nil {
		metadata["creationTimestamp"] = nil
	}
	return json.Marshal(map[string]any{"spec": map[string]any{"template": fields}})
}
