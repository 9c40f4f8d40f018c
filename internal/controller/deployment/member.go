package deployment

import (
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// member is one of a Deployment's ReplicaSets, as the rollout wants it to be.
type member struct {
	*appsv1.ReplicaSet                    // a shallow copy: replace its maps and pointers, never write through them
	stored             *appsv1.ReplicaSet // nil if it is yet to be created
}

func newMember(stored *appsv1.ReplicaSet) *member {
	return &member{ReplicaSet: new(*stored), stored: stored}
}

func size(set *appsv1.ReplicaSet) int32 { return ptr.Deref(set.Spec.Replicas, 1) }

func (m *member) size() int32 { return size(m.ReplicaSet) }

// available leaves out replicas that the status still counts although they are about to be deleted.
func (m *member) available() int32 { return min(m.Status.AvailableReplicas, m.size()) }

// drained reports whether the set is empty and its controller knows that it is to stay so.
func (m *member) drained() bool {
	return size(m.stored) == 0 && m.size() == 0 && m.Status.Replicas == 0 && m.Status.ObservedGeneration >= m.Generation
}

func (m *member) changed() bool {
	return m.size() != size(m.stored) || m.Spec.MinReadySeconds != m.stored.Spec.MinReadySeconds ||
		!maps.Equal(m.Annotations, m.stored.Annotations)
}

func (m *member) annotate(key, value string) {
	if existing, ok := m.Annotations[key]; !ok || existing != value {
		m.Annotations = controller.With(m.Annotations, key, value)
	}
}

func (m *member) number(annotation string) (int32, bool) {
	n, err := strconv.ParseInt(m.Annotations[annotation], 10, 32)
	return int32(n), err == nil
}

func totalSize(sets []*member) (total int32) {
	for _, set := range sets {
		total += set.size()
	}
	return total
}
