package controllers

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

// evictionRetry is how many seconds pass before an eviction that a budget has refused is tried again.
const evictionRetry = 2

// deleteMachine empties the node, and removes the infrastructure, the bootstrap object and the Node, in that order.
func (p *pass) deleteMachine(m *clusterv1.Machine) error {
	if !slices.Contains(m.Finalizers, clusterv1.MachineFinalizer) {
		return nil
	}
	if m.Status.Deletion == nil {
		m.Status.Deletion = &clusterv1.MachineDeletionStatus{NodeDrainStartTime: p.now}
	}
	for _, step := range []func(*clusterv1.Machine) (obstacle, error){
		hook("PreDrain", clusterv1.PreDrainDeleteHookAnnotationPrefix), p.drain, p.awaitDetachment,
		hook("PreTerminate", clusterv1.PreTerminateDeleteHookAnnotationPrefix), p.discardParts, p.deleteNode,
	} {
		if waiting, err := step(m); waiting != (obstacle{}) {
			p.set(m, clusterv1.DeletingCondition, true, waiting.reason, waiting.message)
			return err
		} else if err != nil {
			p.set(m, clusterv1.DeletingCondition, true, clusterv1.InternalErrorReason, err.Error())
			return err
		}
	}
	release(m, clusterv1.MachineFinalizer)
	return nil
}

func hook(name, prefix string) func(*clusterv1.Machine) (obstacle, error) {
	return func(m *clusterv1.Machine) (obstacle, error) {
		for key := range m.Annotations {
			if strings.HasPrefix(key, prefix) {
				return obstacle{"WaitingFor" + name + "Hook", "Waiting until no annotation starts with " + prefix}, nil
			}
		}
		return obstacle{}, nil
	}
}

// clusterRemains is false if the whole cluster goes, or has no other server to ask.
func (p *pass) clusterRemains(m *clusterv1.Machine) bool {
	servers := where(p.machines, inControlPlane)
	return p.cluster.UID != "" && !deleting(p.cluster) && (isWorker(m) || len(having(clusterv1.ReadyCondition, living(servers))) > 0)
}

// expired reports whether a timeout has run out. Nil and zero mean none.
func (p *pass) expired(since metav1.Time, seconds *int32) bool {
	return valueOf(seconds) > 0 && p.due(since, *seconds)
}

func (p *pass) drain(m *clusterv1.Machine) (obstacle, error) {
	const reason = "DrainingNode"
	if !p.clusterRemains(m) || annotated(m, clusterv1.ExcludeNodeDrainingAnnotation) || p.expired(m.Status.Deletion.NodeDrainStartTime, m.Spec.Deletion.NodeDrainTimeoutSeconds) {
		return obstacle{}, nil
	}
	if p.workload == nil && m.Status.NodeRef.IsDefined() {
		return obstacle{reason, "Waiting for the cluster's API"}, nil
	}
	node, err := p.nodeOf(m)
	if node == nil {
		return obstacle{}, err
	}
	pods, err := p.cordon(node)
	if err != nil {
		return obstacle{}, err
	}
	// Nothing will confirm that the pods of such a node have stopped.
	unreachable := nodeCondition(node, corev1.NodeReady).Status == corev1.ConditionUnknown || !api.Holds(m, clusterv1.InfrastructureReadyCondition)
	var left []string
	for _, pod := range where(pods, mustLeave) {
		switch err := p.evict(pod); {
		case apierrors.IsTooManyRequests(err):
			p.due(p.now, evictionRetry)
			left = append(left, fmt.Sprintf("* Pod %s: %v", controller.KeyOf(pod), err))
		case err != nil:
			return obstacle{}, err
		case !unreachable:
			left = append(left, fmt.Sprintf("* Pod %s is stopping", controller.KeyOf(pod)))
		}
	}
	if slices.Sort(left); len(left) > 0 {
		return obstacle{reason, strings.Join(left, "\n")}, nil
	}
	return obstacle{}, nil
}

// cordon returns the node's pods.
func (p *pass) cordon(node *corev1.Node) ([]*corev1.Pod, error) {
	if !node.Spec.Unschedulable {
		if _, err := client.Nodes.On(p.workload).Patch(p.remote, "", "", node.Name, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`)); err != nil {
			return nil, err
		}
	}
	if w := p.workload; !w.followsDrains {
		err := w.follow(client.Pods.Resource, func(_, current client.Object) {
			if current == nil {
				w.wake()
			}
		})
		if err != nil {
			return nil, err
		}
		w.followsDrains = true
	}
	return client.Pods.On(p.workload).Lookup(p.remote, client.PodsByNode, node.Name)
}

func mustLeave(pod *corev1.Pod) bool {
	return valueOf(metav1.GetControllerOf(pod)).Kind != "DaemonSet" && !annotated(pod, corev1.MirrorPodAnnotationKey) && pod.Labels[clusterv1.PodDrainLabel] != "skip"
}

func (p *pass) evict(pod *corev1.Pod) error {
	if deleting(pod) {
		return nil
	}
	_, err := client.Pods.On(p.workload).Post(p.remote, "eviction", pod.Namespace, pod.Name, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}},
	})
	return controller.IgnoreNotFound(err)
}

func (p *pass) awaitDetachment(m *clusterv1.Machine) (obstacle, error) {
	node, err := p.nodeOf(m)
	if node == nil || len(node.Status.VolumesAttached) == 0 || !p.clusterRemains(m) || annotated(m, clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation) {
		return obstacle{}, err
	}
	since := &m.Status.Deletion.WaitForNodeVolumeDetachStartTime
	if since.IsZero() {
		*since = p.now
	}
	if p.expired(*since, m.Spec.Deletion.NodeVolumeDetachTimeoutSeconds) {
		return obstacle{}, nil
	}
	return obstacle{"WaitingForVolumeDetach", fmt.Sprintf("Node %s still has %s", node.Name, node.Status.VolumesAttached[0].Name)}, nil
}

func (p *pass) discardParts(m *clusterv1.Machine) (obstacle, error) {
	if gone, err := p.discard(m.Spec.InfrastructureRef, m); !gone {
		return obstacle{"WaitingForInfrastructureDeletion", "Waiting for " + m.Spec.InfrastructureRef.Kind + " to be deleted"}, err
	}
	if gone, err := p.discard(m.Spec.Bootstrap.ConfigRef, m); !gone {
		return obstacle{"WaitingForBootstrapDeletion", "Waiting for " + m.Spec.Bootstrap.ConfigRef.Kind + " to be deleted"}, err
	}
	return obstacle{}, nil
}

func (p *pass) deleteNode(m *clusterv1.Machine) (obstacle, error) {
	node, err := p.nodeOf(m)
	if node != nil {
		err = controller.Delete(p.remote, p.workload, client.Nodes.Resource, node)
	}
	if err != nil && p.expired(*m.DeletionTimestamp, m.Spec.Deletion.NodeDeletionTimeoutSeconds) {
		return obstacle{}, nil
	}
	return obstacle{}, err
}
