package lifecycle

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// Role says when a container runs.
type Role int

const (
	Init      Role = iota // to completion, before the next one starts
	Sidecar               // from its place among the init containers until the main ones are done
	Main                  // after all of those
	Ephemeral             // once, when someone adds it
)

// Member is one container of a pod's spec.
type Member struct {
	*corev1.Container
	Role Role
}

// Members lists a pod's containers in the order in which they start.
func Members(pod *corev1.Pod) []Member {
	spec := &pod.Spec
	members := make([]Member, 0, len(spec.InitContainers)+len(spec.Containers)+len(spec.EphemeralContainers))
	for i := range spec.InitContainers {
		member := Member{&spec.InitContainers[i], Init}
		if podlife.IsSidecar(member.Container) {
			member.Role = Sidecar
		}
		members = append(members, member)
	}
	for i := range spec.Containers {
		members = append(members, Member{&spec.Containers[i], Main})
	}
	for i := range spec.EphemeralContainers {
		members = append(members, Member{(*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon), Ephemeral})
	}
	return members
}

// Find returns the member with this name.
func Find(pod *corev1.Pod, name string) (Member, bool) {
	for _, member := range Members(pod) {
		if member.Name == name {
			return member, true
		}
	}
	return Member{}, false
}

// FieldPath is how an event refers to the container.
func (m Member) FieldPath() string {
	list := "initContainers"
	switch m.Role {
	case Main:
		list = "containers"
	case Ephemeral:
		list = "ephemeralContainers"
	}
	return "spec." + list + "{" + m.Name + "}"
}

// Describe names a pod as the kubelet's messages do.
func Describe(pod *corev1.Pod) string {
	return fmt.Sprintf("%s_%s(%s)", pod.Name, pod.Namespace, pod.UID)
}
