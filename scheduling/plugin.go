// Package scheduling defines the plugins of Pinnace's scheduler. The built-in ones implement the same interfaces.
//
// A plugin is a value that implements one or more of [Gate], [Filter], [Scorer], [PostFilter], [PreemptionGuard],
// [Reserver], [PreBinder] and [Hinter]. These interfaces will not gain methods; new abilities come as new interfaces.
//
// The scheduler makes one call at a time, so a plugin needs no locks, with one exception: PreBind runs concurrently
// with everything. No call may block for long. Arguments are shared with the whole cluster: a plugin must not
// change them, and must not keep a [Node] beyond the attempt that showed it.
package scheduling

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
)

// MaxScore is the best score. The worst is 0.
const MaxScore = 100

// Plugin is a value that implements at least one of this package's interfaces.
type Plugin any

// Definition introduces a plugin to the scheduler. It runs in every profile that does not disable it, after the
// built-in plugins.
type Definition struct {
	// Name is how a KubeSchedulerConfiguration refers to the plugin.
	Name string
	// Weight multiplies the plugin's scores, unless a profile gives another. Zero means 1.
	Weight int32
	// New is called once for each profile, with that profile's pluginConfig arguments, or nil if it has none.
	// The context ends when the scheduler stops.
	New func(ctx context.Context, args json.RawMessage) (Plugin, error)
}

// Gate holds pods back before any node is considered, without a FailedScheduling event.
type Gate interface {
	// Ready is asked before each attempt. After false, the pod waits for a change: see [Hinter].
	Ready(ctx context.Context, pod *Pod) bool
}

// Filter rules out nodes.
type Filter interface {
	// Filter is given all nodes, does the work that is common to them, and returns the test for one node, or nil
	// if all pass. A [*Rejection] as the error rules out all nodes; any other error fails the attempt, which is
	// repeated later.
	//
	// To weigh a preemption, the scheduler takes pods off a node and calls Filter again, so it must have no effects.
	Filter(ctx context.Context, pod *Pod, nodes []*Node) (NodeTest, error)
}

// NodeTest returns nil if the pod may run on the node.
type NodeTest func(node *Node) *Rejection

// Scorer ranks the nodes that passed all filters. The highest weighted sum wins.
type Scorer interface {
	// Score sets scores[i], which starts at 0, to a value from 0 to [MaxScore] for nodes[i].
	Score(ctx context.Context, pod *Pod, nodes []*Node, scores []int64) error
}

// PostFilter acts when no node passed, as preemption does. The first that returns no error ends the round.
type PostFilter interface {
	// PostFilter may name a node on which room is being made, and that room is then kept from pods of the same or
	// lower priority. A [*Rejection] as the error tells the user why the plugin can do nothing more,
	// unless it has no reasons.
	PostFilter(ctx context.Context, pod *Pod, nodes []*Node, rejections Rejections) (nominated string, err error)
}

// PreemptionGuard decides whether a pod may have others evicted.
type PreemptionGuard interface {
	// MayPreempt returns nil to allow it.
	MayPreempt(ctx context.Context, pod *Pod) *Rejection
}

// Reserver keeps its own account of what is promised to pods that have a node but are not yet bound.
type Reserver interface {
	// Reserve is called once the node is chosen. An error fails the attempt.
	Reserve(ctx context.Context, pod *Pod, node *Node) error
	// Release is called once for each Reserve that succeeded, when the pod is bound or has been given up.
	Release(ctx context.Context, pod *Pod, bound bool)
}

// PreBinder does what must be done before a pod is bound, while other pods are being placed.
type PreBinder interface {
	// PreBind returns 0 when the pod may be bound to pod.Spec.NodeName. To wait, it returns the longest time that
	// the pod may wait in all, and is called again after each change that may matter: see [Hinter]. An error, or
	// the end of that time, frees the node, and the pod is tried again later.
	PreBind(ctx context.Context, pod *Pod) (patience time.Duration, err error)
}

// Hinter spares the scheduler useless attempts. A pod that a plugin has turned away or kept waiting is tried again
// when its own spec or metadata changes, or on a [Change] that this plugin finds relevant. For a plugin that is no
// Hinter, every change is.
type Hinter interface {
	// Hint reports whether the change may alter the plugin's answer about the pod.
	Hint(ctx context.Context, pod *Pod, change Change) bool
}

// Change is one of these:
//   - a Node came or went, or its labels, annotations, spec or allocatable resources changed;
//   - a Pod was given a node or left it, began to terminate, or its labels or requests changed;
//   - a Namespace's labels changed;
//   - a PersistentVolume, PersistentVolumeClaim, StorageClass, CSINode, CSIDriver, CSIStorageCapacity or
//     VolumeAttachment changed. These are reported from the time that a pod with a claim is first considered;
//   - a ResourceClaim, ResourceSlice or DeviceClass changed, from the time that a pod with resourceClaims is first
//     considered. These have types of Pinnace's own, which a plugin can read as a metav1.Object.
type Change struct {
	Old runtime.Object // nil for an addition
	New runtime.Object // nil for a removal
}

// Changed returns a change's objects if they have type T, such as *corev1.Node. One of them may be nil.
func Changed[T runtime.Object](change Change) (old, current T, ok bool) {
	old, hadType := change.Old.(T)
	current, hasType := change.New.(T)
	return old, current, hadType || hasType
}
