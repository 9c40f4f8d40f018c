package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/upgrade/check"
)

var pods = corev1.SchemeGroupVersion.WithResource("pods")

// candidate is a pod to be scheduled.
type candidate struct {
	origin check.Object
	pod    *corev1.Pod
	node   string // the value of nodeLabel of the node that it had, if any
	reason string // why it has none now
}

func nodeOf(obj check.Object) string {
	name, _, _ := unstructured.NestedString(obj.Object, "spec", "nodeName")
	return name
}

// place first offers each pod its own node, as a new packing might fail where the present one works. The rest may go
// anywhere, in as many rounds as help: one pod's affinity may wait for another.
func (s *stage) place(ctx context.Context, objects []check.Object) error {
	if len(s.nodes) == 0 {
		return nil
	}
	var returning, waiting []*candidate
	for _, c := range s.candidates(objects) {
		if c.node != "" {
			returning = append(returning, c)
		} else {
			waiting = append(waiting, c)
		}
	}
	displaced, err := s.schedule(ctx, returning, true)
	waiting = append(displaced, waiting...)
	for tried := 0; err == nil && len(waiting) > 0 && len(waiting) != tried; {
		tried = len(waiting)
		waiting, err = s.schedule(ctx, waiting, false)
	}
	for _, c := range waiting {
		s.record(c.origin, check.Unschedulable, c.reason)
	}
	return err
}

// schedule creates the pods, and then deletes and returns those that got no node.
func (s *stage) schedule(ctx context.Context, candidates []*candidate, pinned bool) (unplaced []*candidate, err error) {
	byName := map[string]*candidate{}
	for _, c := range candidates {
		pod := c.pod.DeepCopy()
		if pinned {
			pod.Spec.NodeSelector = map[string]string{nodeLabel: c.node}
			maps.Copy(pod.Spec.NodeSelector, c.pod.Spec.NodeSelector)
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
		if err != nil {
			return nil, err
		}
		_, err = s.create(ctx, &unstructured.Unstructured{Object: content}, false)
		if err := s.judge(c.origin, err); err != nil {
			return nil, err
		}
		byName[path.Join(pod.Namespace, pod.Name)] = c
	}
	if err := s.settle(ctx); err != nil {
		return nil, err
	}
	var pending corev1.PodList
	list, err := s.objects.Resource(pods).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &pending)
	}
	if err != nil {
		return nil, err
	}
	for _, pod := range pending.Items {
		c := byName[path.Join(pod.Namespace, pod.Name)]
		for _, condition := range pod.Status.Conditions {
			c.reason = cmp.Or(condition.Message, c.reason)
		}
		unplaced = append(unplaced, c)
		if err := s.objects.Resource(pods).Namespace(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}); err != nil {
			return nil, err
		}
	}
	return unplaced, nil
}

// candidates are all pods, and one for each workload that has none yet.
func (s *stage) candidates(objects []check.Object) (candidates []*candidate) {
	key := func(kind string, obj check.Object) string { return path.Join(kind, namespaceOf(obj), obj.GetName()) }
	seen, bound := map[string]bool{}, map[string]bool{}
	for _, obj := range objects {
		if phase, _, _ := unstructured.NestedString(obj.Object, "status", "phase"); kindOf(obj) == "PersistentVolumeClaim" && phase == string(corev1.ClaimBound) {
			bound[key("", obj)] = true
		}
		seen[key(obj.GetKind(), obj)] = seen[key(obj.GetKind(), obj)] || obj.Live
	}
	for i, obj := range objects {
		if obj.PodTemplate() == nil || s.refused[obj.Unstructured] || !needsNode(obj) || !obj.Live && seen[key(obj.GetKind(), obj)] {
			continue
		}
		seen[key(obj.GetKind(), obj)] = true
		pod := &corev1.Pod{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(check.Object{Unstructured: portable(obj)}.PodTemplate(), pod); err != nil {
			s.record(obj, check.Refused, err.Error())
			continue
		}
		c := &candidate{origin: obj, pod: pod, node: s.nodes[pod.Spec.NodeName]}
		// A static pod only takes up room. A pod of a node that is gone, or one that is held back, takes none.
		_, isStatic := pod.Annotations[corev1.MirrorPodAnnotationKey]
		if len(pod.Spec.SchedulingGates) > 0 || isStatic && c.node == "" {
			continue
		}
		if !isStatic {
			pod.Spec.NodeName = ""
		}
		keepBoundClaims(pod, func(claim string) bool { return bound[path.Join(namespaceOf(obj), claim)] })
		simplify(pod, namespaceOf(obj), cmp.Or(nameIfPod(obj), fmt.Sprint("rehearsal-", i)))
		candidates = append(candidates, c)
	}
	return candidates
}

func nameIfPod(obj check.Object) string {
	if obj.GetKind() == "Pod" {
		return obj.GetName()
	}
	return ""
}

// needsNode is false for a workload of a cluster, or one that was exported from one: its pods stand for it.
func needsNode(obj check.Object) bool {
	if obj.GetKind() == "Pod" {
		return !obj.HasEnded() && obj.GetDeletionTimestamp() == nil
	}
	replicas, isSet, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
	return obj.GetUID() == "" && obj.GetKind() != "PodTemplate" && (!isSet || replicas > 0)
}

// keepBoundClaims drops the volumes that only a provisioner could supply.
func keepBoundClaims(pod *corev1.Pod, isBound func(claim string) bool) {
	for i, volume := range pod.Spec.Volumes {
		if volume.Ephemeral != nil {
			pod.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name + "-" + volume.Name}}
		}
	}
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && !isBound(volume.PersistentVolumeClaim.ClaimName)
	})
}

// simplify leaves a pod that the default scheduler can place without drivers, and without preempting another.
func simplify(pod *corev1.Pod, namespace, name string) {
	pod.TypeMeta, pod.Status = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, corev1.PodStatus{}
	pod.ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: pod.Labels, Annotations: pod.Annotations}
	spec := &pod.Spec
	spec.SchedulerName, spec.Priority, spec.ResourceClaims, spec.EphemeralContainers = "", nil, nil, nil
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, defaultAccount)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].VolumeMounts, containers[i].VolumeDevices, containers[i].Resources.Claims = nil, nil, nil
		}
	}
}
