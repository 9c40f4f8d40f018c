package agent

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

// reference names the node by its name alone, as the kubelet does and kubectl describe expects.
func (n *node) reference() corev1.ObjectReference {
	return corev1.ObjectReference{Kind: client.Nodes.Kind, Name: n.name, UID: types.UID(n.name)}
}

// report writes the Node's status if it differs from the truth. A Node that someone deleted stays deleted.
func (n *node) report(ctx context.Context) error {
	nodes := client.Nodes.On(n.client)
	node, err := nodes.Get(ctx, "", n.name)
	if err != nil {
		return ignoreNotFound(err)
	}
	described := n.machine.Describe(ctx, node)
	n.mu.Lock()
	returned := n.silent && !described.Silent
	n.silent = described.Silent
	n.mu.Unlock()
	if described.Silent {
		return nil
	}
	if returned {
		n.agent.heartbeats.Add(n)
		n.wakeAll()
	}
	updated := *node
	updated.Status = n.status(node.Status, described)
	if equality.Semantic.DeepEqual(updated.Status, node.Status) {
		return nil
	}
	if _, err := nodes.UpdateStatus(ctx, &updated); err != nil {
		return err
	}
	n.announceChanges(node.Status.Conditions, updated.Status.Conditions)
	return nil
}

func (n *node) status(old corev1.NodeStatus, described Description) corev1.NodeStatus {
	status := old
	status.Addresses = n.addresses(old.Addresses)
	if !n.instant {
		status.DaemonEndpoints.KubeletEndpoint.Port = n.agent.Port
	}
	status.Images = described.Images
	status.Capacity, status.Allocatable = maps.Clone(described.Capacity), maps.Clone(described.Allocatable)
	for name, amount := range old.Capacity {
		if _, own := described.Capacity[name]; !own && strings.Contains(string(name), "/") { // an extended resource that a user advertises
			status.Capacity[name], status.Allocatable[name] = amount, amount
		}
	}
	status.NodeInfo = described.Info
	status.NodeInfo.ContainerRuntimeVersion = n.runtime.Name() + "://" + n.runtime.Version()
	status.NodeInfo.KubeletVersion = n.agent.Release.Info().GitVersion
	if !n.agent.Release.Enabled("DisableNodeKubeProxyVersion") {
		status.NodeInfo.KubeProxyVersion = status.NodeInfo.KubeletVersion
	}

	status.Conditions = slices.Clone(old.Conditions)
	now := metav1.NewTime(time.Now().Truncate(time.Second))
	for _, current := range conditionsOf(described, n.warden.pressures()) {
		current.LastHeartbeatTime, current.LastTransitionTime = now, now
		switch before := findCondition(status.Conditions, current.Type); {
		case before == nil:
			status.Conditions = append(status.Conditions, current)
		case before.Status != current.Status || before.Message != current.Message:
			*before = current
		}
	}
	return status
}

func findCondition(conditions []corev1.NodeCondition, kind corev1.NodeConditionType) *corev1.NodeCondition {
	if i := slices.IndexFunc(conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); i >= 0 {
		return &conditions[i]
	}
	return nil
}

func conditionsOf(described Description, pressures []corev1.NodeConditionType) []corev1.NodeCondition {
	pressure := func(kind corev1.NodeConditionType, goodReason, good, badReason, bad string) corev1.NodeCondition {
		if slices.Contains(pressures, kind) {
			return corev1.NodeCondition{Type: kind, Status: corev1.ConditionTrue, Reason: "KubeletHas" + badReason, Message: "kubelet has " + bad}
		}
		return corev1.NodeCondition{Type: kind, Status: corev1.ConditionFalse, Reason: "KubeletHas" + goodReason, Message: "kubelet has " + good}
	}
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status"}
	if described.NotReady != "" {
		ready.Status, ready.Reason, ready.Message = corev1.ConditionFalse, "KubeletNotReady", described.NotReady
	}
	return []corev1.NodeCondition{
		pressure(corev1.NodeMemoryPressure, "SufficientMemory", "sufficient memory available", "InsufficientMemory", "insufficient memory available"),
		pressure(corev1.NodeDiskPressure, "NoDiskPressure", "no disk pressure", "DiskPressure", "disk pressure"),
		pressure(corev1.NodePIDPressure, "SufficientPID", "sufficient PID available", "InsufficientPID", "insufficient PID available"),
		ready,
	}
}

// announceChanges records an event for each of the node's own conditions that changed. Of a new simulated node it
// says only that it is ready, since there may be thousands.
func (n *node) announceChanges(old, current []corev1.NodeCondition) {
	for _, condition := range current {
		before := findCondition(old, condition.Type)
		what, own := strings.CutPrefix(condition.Reason, "Kubelet")
		quiet := before == nil && n.instant && condition.Type != corev1.NodeReady
		if own && !quiet && (before == nil || before.Status != condition.Status) {
			n.events.Normal(n.reference(), "Node"+what, "Node %s status is now: Node%s", n.name, what)
		}
	}
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// addresses leaves the last word to a cloud controller manager, if there is one.
func (n *node) addresses(old []corev1.NodeAddress) []corev1.NodeAddress {
	if n.settings.CloudProvider == nodeconfig.ExternalCloud && len(old) > 0 {
		return old
	}
	return []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.ip}, {Type: corev1.NodeHostName, Address: n.name}}
}
