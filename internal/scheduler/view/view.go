// Package view is the scheduler's picture of the cluster: the nodes, the pods on them, and sums that follow each
// change, so that no question costs more as pods grow in number. It is not safe for concurrent use.
package view

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// View must be made by New.
type View struct {
	nodes   map[string]*scheduling.Node // one that is gone but still has pods has a nil Node field
	ordered []*scheduling.Node          // nil when it must be worked out again
	pods    map[types.UID]*placement

	labelKeys    map[string]int // of nodes
	present      int            // nodes that are not gone
	discouraging int
	priorities   map[int32]int
	claims       map[types.NamespacedName]int
	images       map[string]map[*scheduling.Node]int64
	counters     counters
	terms        map[string]*HeldTerm
}

type placement struct {
	pod   *scheduling.Pod
	node  *scheduling.Node
	terms []*HeldTerm
}

// New returns an empty view.
func New() *View {
	return &View{
		nodes: map[string]*scheduling.Node{}, pods: map[types.UID]*placement{},
		labelKeys: map[string]int{}, priorities: map[int32]int{}, claims: map[types.NamespacedName]int{}, images: map[string]map[*scheduling.Node]int64{},
		counters: counters{byQuery: map[string]*counter{}, byLabel: map[label][]*counter{}},
		terms:    map[string]*HeldTerm{},
	}
}

// Node returns the node of this name, or nil.
func (v *View) Node(name string) *scheduling.Node {
	if node := v.nodes[name]; node != nil && node.Node != nil {
		return node
	}
	return nil
}

// Nodes returns all nodes. Zones take turns, so that a search that stops early has seen each of them.
func (v *View) Nodes() []*scheduling.Node {
	if v.ordered != nil {
		return v.ordered
	}
	for _, node := range v.nodes {
		if node.Node != nil {
			v.ordered = append(v.ordered, node)
		}
	}
	slices.SortFunc(v.ordered, func(a, b *scheduling.Node) int { return cmp.Compare(a.Name, b.Name) })
	turn, seen := map[*scheduling.Node]int{}, map[string]int{}
	for _, node := range v.ordered {
		zone := node.Labels[corev1.LabelTopologyZone]
		turn[node] = seen[zone]
		seen[zone]++
	}
	slices.SortStableFunc(v.ordered, func(a, b *scheduling.Node) int { return turn[a] - turn[b] })
	return v.ordered
}

func (v *View) entry(name string) *scheduling.Node {
	if v.nodes[name] == nil {
		v.nodes[name] = &scheduling.Node{}
	}
	return v.nodes[name]
}

// SetNode adds or replaces a node.
func (v *View) SetNode(obj *corev1.Node) {
	node := v.entry(obj.Name)
	if node.Node == nil || node.Labels[corev1.LabelTopologyZone] != obj.Labels[corev1.LabelTopologyZone] {
		v.ordered = nil
	}
	v.relabel(node.Node, obj)
	v.forgetImages(node)
	node.Node, node.Allocatable = obj, toResources(obj.Status.Allocatable)
	for _, image := range obj.Status.Images {
		for _, name := range image.Names {
			if v.images[name] == nil {
				v.images[name] = map[*scheduling.Node]int64{}
			}
			v.images[name][node] = image.SizeBytes
		}
	}
}

// RemoveNode keeps the node's pods on record, in case it returns before they are collected.
func (v *View) RemoveNode(name string) {
	node := v.entry(name)
	v.relabel(node.Node, nil)
	v.forgetImages(node)
	node.Node, v.ordered = nil, nil
	if len(node.Pods) == 0 {
		delete(v.nodes, name)
	}
}

func (v *View) forgetImages(node *scheduling.Node) {
	if node.Node == nil {
		return
	}
	for _, image := range node.Status.Images {
		for _, name := range image.Names {
			if delete(v.images[name], node); len(v.images[name]) == 0 {
				delete(v.images, name)
			}
		}
	}
}

// ImageSizes gives the size of an image on each node that has it.
func (v *View) ImageSizes(image string) map[*scheduling.Node]int64 { return v.images[image] }

// Pod returns the placed pod with this UID, or nil.
func (v *View) Pod(uid types.UID) *scheduling.Pod {
	if p := v.pods[uid]; p != nil {
		return p.pod
	}
	return nil
}

// Place puts a pod on the node that its spec names, in place of any earlier version.
func (v *View) Place(pod *scheduling.Pod) {
	v.Remove(pod.UID)
	p := &placement{pod: pod, node: v.entry(pod.Spec.NodeName), terms: v.holdTerms(pod.Pod)}
	v.pods[pod.UID] = p
	p.node.Pods = append(p.node.Pods, pod)
	v.account(p, +1)
}

// Remove takes a pod off its node, if it is on one.
func (v *View) Remove(uid types.UID) {
	p := v.pods[uid]
	if p == nil {
		return
	}
	delete(v.pods, uid)
	at := slices.Index(p.node.Pods, p.pod)
	p.node.Pods = slices.Delete(p.node.Pods, at, at+1)
	v.account(p, -1)
	if p.node.Node == nil && len(p.node.Pods) == 0 {
		delete(v.nodes, p.pod.Spec.NodeName)
	}
}

func (v *View) account(p *placement, sign int) {
	addResources(&p.node.Requested, p.pod.Requests, int64(sign))
	addResources(&p.node.Load, p.pod.Load, int64(sign))
	adjust(v.priorities, p.pod.Priority(), sign)
	for _, claim := range ClaimsOf(p.pod.Pod) {
		adjust(v.claims, types.NamespacedName{Namespace: p.pod.Namespace, Name: claim.Name}, sign)
	}
	v.counters.account(p, sign)
	for _, term := range p.terms {
		if adjust(term.Holders, p.node, sign); len(term.Holders) == 0 {
			delete(v.terms, term.key)
		}
	}
}

// adjust keeps no entry for a sum of zero.
func adjust[K comparable, N int | int64](sums map[K]N, key K, delta N) {
	if sums[key] += delta; sums[key] == 0 {
		delete(sums, key)
	}
}

// HasPodBelow reports whether any placed pod has a lower priority.
func (v *View) HasPodBelow(priority int32) bool {
	for other := range v.priorities {
		if other < priority {
			return true
		}
	}
	return false
}

// ClaimInUse reports whether a placed pod uses a PersistentVolumeClaim.
func (v *View) ClaimInUse(namespace, name string) bool {
	return v.claims[types.NamespacedName{Namespace: namespace, Name: name}] > 0
}
