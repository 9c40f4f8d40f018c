package plugins

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

var (
	affinityMismatch = scheduling.RejectUnresolvable("node(s) didn't match Pod's node affinity/selector")
	enforcedMismatch = scheduling.RejectUnresolvable("node(s) didn't match scheduler-enforced node affinity")
)

// nodeAffinity applies a pod's node selector and node affinity, and those that the profile adds to every pod.
type nodeAffinity struct {
	enforced  *nodeaffinity.NodeSelector // or nil
	preferred []corev1.PreferredSchedulingTerm
}

func newNodeAffinity(args configv1.NodeAffinityArgs) (scheduling.Plugin, error) {
	if args.AddedAffinity == nil {
		return nodeAffinity{}, nil
	}
	plugin := nodeAffinity{preferred: args.AddedAffinity.PreferredDuringSchedulingIgnoredDuringExecution}
	_, err := nodeaffinity.NewPreferredSchedulingTerms(plugin.preferred)
	if required := args.AddedAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil && err == nil {
		plugin.enforced, err = nodeaffinity.NewNodeSelector(required)
	}
	if err != nil {
		return nil, fmt.Errorf("addedAffinity: %w", err)
	}
	return plugin, nil
}

func affinityOf(pod *corev1.Pod) corev1.NodeAffinity {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		return corev1.NodeAffinity{}
	}
	return *pod.Spec.Affinity.NodeAffinity
}

// wantedBy returns the test of a pod's own selector and required affinity.
func wantedBy(pod *corev1.Pod) func(*corev1.Node) bool {
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	return func(node *corev1.Node) bool {
		matches, _ := required.Match(node) // a term that cannot be parsed matches no node
		return matches
	}
}

// Narrow finds the names in an affinity such as a DaemonSet gives its pods.
func (nodeAffinity) Narrow(pod *scheduling.Pod) []string {
	required := affinityOf(pod.Pod).RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil || len(required.NodeSelectorTerms) == 0 {
		return nil
	}
	all := []string{}
	for _, term := range required.NodeSelectorTerms {
		var names []string
		for _, field := range term.MatchFields {
			switch {
			case field.Key != metav1.ObjectNameField || field.Operator != corev1.NodeSelectorOpIn:
			case names == nil:
				names = slices.Clone(field.Values)
			default:
				names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(field.Values, name) })
			}
		}
		if names == nil {
			return nil
		}
		all = append(all, names...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (p nodeAffinity) Filter(_ context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	if p.enforced == nil && len(pod.Spec.NodeSelector) == 0 && affinityOf(pod.Pod).RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil, nil
	}
	if names := p.Narrow(pod); names != nil && len(names) == 0 {
		return nil, scheduling.RejectUnresolvable("pod affinity terms conflict")
	}
	wanted := wantedBy(pod.Pod)
	return func(node *scheduling.Node) *scheduling.Rejection {
		switch {
		case p.enforced != nil && !p.enforced.Match(node.Node):
			return enforcedMismatch
		case !wanted(node.Node):
			return affinityMismatch
		}
		return nil
	}, nil
}

func (p nodeAffinity) Score(_ context.Context, pod *scheduling.Pod, nodes []*scheduling.Node, scores []int64) error {
	specs := slices.Concat(p.preferred, affinityOf(pod.Pod).PreferredDuringSchedulingIgnoredDuringExecution)
	if len(specs) == 0 {
		return nil
	}
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(specs)
	if err != nil {
		return err
	}
	for i, node := range nodes {
		scores[i] = terms.Score(node.Node)
	}
	scaleToBest(scores)
	return nil
}

func (p nodeAffinity) Hint(_ context.Context, pod *scheduling.Pod, change scheduling.Change) bool {
	return nodeBeganTo(change, func(node *corev1.Node) bool {
		return (p.enforced == nil || p.enforced.Match(node)) && wantedBy(pod.Pod)(node)
	})
}
