package deployment

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/history"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
)

const (
	revisionAnnotation        = "deployment.kubernetes.io/revision"
	revisionHistoryAnnotation = "deployment.kubernetes.io/revision-history"
	desiredReplicasAnnotation = "deployment.kubernetes.io/desired-replicas"
	maxReplicasAnnotation     = "deployment.kubernetes.io/max-replicas"

	hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

	maxRevisionHistoryLength = 2000
)

func revisionOf(set *appsv1.ReplicaSet) int64 {
	revision, _ := strconv.ParseInt(set.Annotations[revisionAnnotation], 10, 64) // none is 0
	return revision
}

// revision is what the Deployment's own annotation should say.
func (r *rollout) revision() string {
	if r.current == nil || r.d.DeletionTimestamp != nil {
		return r.d.Annotations[revisionAnnotation]
	}
	return r.current.Annotations[revisionAnnotation]
}

func sameTemplate(a, b *corev1.PodTemplateSpec) bool {
	unhashed := func(template corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
		template.Labels = maps.Clone(template.Labels)
		delete(template.Labels, hashLabel)
		return &template
	}
	return equality.Semantic.DeepEqual(unhashed(*a), unhashed(*b))
}

// addCurrent plans an empty set for the Deployment's template.
func (r *rollout) addCurrent() {
	hash := history.Hash(&r.d.Spec.Template, r.d.Status.CollisionCount)
	template, selector := r.d.Spec.Template, *r.d.Spec.Selector
	template.Labels = controller.With(template.Labels, hashLabel, hash)
	selector.MatchLabels = controller.With(selector.MatchLabels, hashLabel, hash)
	r.current = &member{ReplicaSet: &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: r.d.Namespace, Name: history.Name(r.d.Name, hash), Labels: template.Labels,
			OwnerReferences: []metav1.OwnerReference{ownership.Of(client.Deployments, r.d).Reference()},
		},
		Spec: appsv1.ReplicaSetSpec{Selector: &selector, Template: template},
	}}
	r.resize(r.current, 0)
	r.setProgressing(corev1.ConditionTrue, "NewReplicaSetCreated", fmt.Sprintf("Created new replica set %q", r.current.Name))
	r.refreshCurrent()
}

// refreshCurrent gives the current set the Deployment's annotations and the highest revision.
func (r *rollout) refreshCurrent() {
	set := r.current
	set.Spec.MinReadySeconds = r.d.Spec.MinReadySeconds
	for key, value := range r.d.Annotations {
		switch key {
		case corev1.LastAppliedConfigAnnotation, appsv1.DeprecatedRollbackTo,
			revisionAnnotation, revisionHistoryAnnotation, desiredReplicasAnnotation, maxReplicasAnnotation:
		default:
			set.annotate(key, value)
		}
	}
	var highest int64
	for _, old := range r.old {
		highest = max(highest, revisionOf(old.ReplicaSet))
	}
	if former := revisionOf(set.ReplicaSet); former <= highest {
		if former > 0 {
			set.annotate(revisionHistoryAnnotation, appendRevision(set.Annotations[revisionHistoryAnnotation], former))
		}
		set.annotate(revisionAnnotation, strconv.FormatInt(highest+1, 10))
	}
	if r.progressing() == nil {
		r.setProgressing(corev1.ConditionTrue, "FoundNewReplicaSet", fmt.Sprintf("Found new replica set %q", set.Name))
	}
}

// appendRevision adds to the list of the revisions that a set had before rollbacks, and drops the oldest if need be.
func appendRevision(list string, revision int64) string {
	list = strings.TrimPrefix(list+","+strconv.FormatInt(revision, 10), ",")
	for len(list) > maxRevisionHistoryLength {
		_, list, _ = strings.Cut(list, ",")
	}
	return list
}
