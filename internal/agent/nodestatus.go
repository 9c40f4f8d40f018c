package agent

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// renewalsPerLease is how often a lease is renewed within its duration.
const renewalsPerLease = 4

// register creates the Node, already Ready, or takes over the one that exists.
func (n *node) register(ctx context.Context) error {
	nodes := client.Nodes.On(n.client)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		existing, err := nodes.GetLatest(ctx, "", n.name)
		if apierrors.IsNotFound(err) && *n.settings.RegisterNode {
			return n.create(ctx)
		} else if err != nil {
			return ignoreNotFound(err)
		}
		labelled := existing.DeepCopy()
		for key, value := range n.labels(n.machine.Describe(ctx, existing)) {
			metav1.SetMetaDataLabel(&labelled.ObjectMeta, key, value)
		}
		annotate(labelled, n.annotations())
		if !maps.Equal(labelled.Labels, existing.Labels) || !maps.Equal(labelled.Annotations, existing.Annotations) {
			if _, err := nodes.Update(ctx, labelled); err != nil {
				return err
			}
		}
		return n.report(ctx)
	})
}

// refusedByAdmission is true of what a user's webhook or policy may have answered. That must not stop the server,
// without which it cannot be removed.
func refusedByAdmission(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err) ||
		err != nil && (strings.Contains(err.Error(), "admission webhook") || strings.Contains(err.Error(), "ValidatingAdmissionPolicy"))
}

// registerLate is register for a node that already runs.
func (n *node) registerLate(ctx context.Context) error {
	if err := n.register(ctx); err != nil {
		return err
	}
	n.agent.heartbeats.Add(n)
	return nil
}

func (n *node) create(ctx context.Context) error {
	described := n.machine.Describe(ctx, nil)
	node := newNodeObject(n.name, n.labels(described), n.settings)
	annotate(node, n.annotations())
	if described.PodCIDR != "" {
		node.Spec.PodCIDR, node.Spec.PodCIDRs = described.PodCIDR, []string{described.PodCIDR}
	}
	node.Status = n.status(corev1.NodeStatus{}, described)
	if _, err := client.Nodes.On(n.client).Create(ctx, node); err != nil {
		return err
	}
	n.announceChanges(nil, node.Status.Conditions)
	return nil
}

func (n *node) labels(described Description) map[string]string {
	labels := map[string]string{
		corev1.LabelHostname:      described.Name,
		corev1.LabelOSStable:      described.Info.OperatingSystem,
		corev1.LabelArchStable:    described.Info.Architecture,
		"beta.kubernetes.io/os":   described.Info.OperatingSystem,
		"beta.kubernetes.io/arch": described.Info.Architecture,
	}
	maps.Copy(labels, described.Labels)
	maps.Copy(labels, n.settings.NodeLabels)
	return labels
}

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

// heartbeat renews the node's lease. A real machine's pressures and images are looked at on the same occasion.
func (n *node) heartbeat(ctx context.Context) error {
	if silent, _ := n.mode(); silent {
		return nil
	}
	n.agent.heartbeats.AddAfter(n, n.leaseDuration()/renewalsPerLease)
	if !n.instant {
		n.agent.reports.Add(n)
		n.warden.look()
		n.noticeSleep()
	}
	node, err := client.Nodes.On(n.client).Get(ctx, "", n.name)
	if err != nil {
		return ignoreNotFound(err)
	}
	leases := client.Leases.On(n.client)
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: n.name}}
	write := leases.Create
	if old, err := leases.Get(ctx, lease.Namespace, lease.Name); err == nil {
		lease.ObjectMeta, write = old.ObjectMeta, leases.Update
	}
	lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: client.Nodes.Kind, Name: n.name, UID: node.UID}}
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: ptr.To(n.name), LeaseDurationSeconds: ptr.To(n.settings.NodeLeaseDurationSeconds),
		RenewTime: ptr.To(metav1.NewMicroTime(time.Now().Truncate(time.Microsecond))),
	}
	_, err = write(ctx, lease)
	return err
}

// noticeSleep has the pods look at their tokens after the machine has slept, during which no timer ran.
func (n *node) noticeSleep() {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now().Round(0)
	if !n.lastBeat.IsZero() && now.Sub(n.lastBeat) > n.leaseDuration() {
		for _, w := range n.workers {
			w.post(w.refresh)
		}
	}
	n.lastBeat = now
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
