package statefulset

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/podcontrol"
)

// splitName takes the name of a set's pod apart.
func splitName(name string) (set string, ordinal int, ok bool) {
	dash := strings.LastIndexByte(name, '-')
	digits := name[dash+1:]
	ordinal, err := strconv.Atoi(digits)
	if dash < 0 || err != nil || len(digits) > 1 && digits[0] == '0' {
		return "", 0, false
	}
	return name[:dash], ordinal, true
}

func ordinalOf(pod *corev1.Pod) int {
	_, ordinal, _ := splitName(pod.Name)
	return ordinal
}

// ordinals returns the range of a set's pods; end is not part of it.
func ordinals(set *appsv1.StatefulSet) (first, end int) {
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	return first, first + int(ptr.Deref(set.Spec.Replicas, 1))
}

// condemned reports whether a pod is outside its set's range.
func condemned(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	first, end := ordinals(set)
	ordinal := ordinalOf(pod)
	return ordinal < first || ordinal >= end
}

func revisionOf(pod *corev1.Pod) string { return pod.Labels[appsv1.StatefulSetRevisionLabel] }

func identityLabels(pod string) labels.Set {
	_, ordinal, _ := splitName(pod)
	return labels.Set{appsv1.StatefulSetPodNameLabel: pod, appsv1.PodIndexLabel: strconv.Itoa(ordinal)}
}

func claimName(template *corev1.PersistentVolumeClaim, pod *corev1.Pod) string {
	return template.Name + "-" + pod.Name
}

func newPod(set *appsv1.StatefulSet, template *corev1.PodTemplateSpec, revision string, ordinal int) *corev1.Pod {
	pod := podcontrol.FromTemplate(template, ownership.Of(client.StatefulSets, set))
	pod.Name = set.Name + "-" + strconv.Itoa(ordinal)
	pod.Labels = labels.Merge(pod.Labels, identityLabels(pod.Name))
	pod.Labels[appsv1.StatefulSetRevisionLabel] = revision
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, set.Spec.ServiceName
	var volumes []corev1.Volume
	for i := range set.Spec.VolumeClaimTemplates {
		claim := &set.Spec.VolumeClaimTemplates[i]
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		volumes = append(volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName(claim, pod)},
		}})
	}
	pod.Spec.Volumes = append(volumes, pod.Spec.Volumes...)
	return pod
}
