package daemonset

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/controller/taints"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// plan is the next step of a set.
type plan struct {
	create   []string // nodes
	delete   []*corev1.Pod
	finished []*corev1.Pod // to be deleted after a back-off, so that new ones take their place
	status   appsv1.DaemonSetStatus
	wakeAt   time.Time
}

// site is a node on which a daemon is to run or may stay.
type site struct {
	node         string
	wanted       bool        // a new pod may be put here
	old, current *corev1.Pod // the running pods, by template
}

type planner struct {
	plan
	ds           *appsv1.DaemonSet
	hash         string
	strategy     *appsv1.RollingUpdateDaemonSet // nil for OnDelete
	surging      bool
	availability podstate.Availability
}

func decide(ds *appsv1.DaemonSet, hash string, nodes []*corev1.Node, pods []*corev1.Pod, now time.Time) plan {
	p := &planner{ds: ds, hash: hash, availability: podstate.Availability{MinReadySeconds: ds.Spec.MinReadySeconds, Now: now}}
	p.status = appsv1.DaemonSetStatus{ObservedGeneration: ds.Generation, Conditions: ds.Status.Conditions}
	if ds.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		p.strategy = cmp.Or(ds.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
		p.surging = controller.Portion(p.strategy.MaxSurge, 100, true) > 0
	}
	spec := &ds.Spec.Template.Spec
	affinity, tolerations := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity), tolerationsOf(spec)
	byNode := groupByNode(pods)
	var sites []site
	for _, node := range nodes {
		matches, _ := affinity.Match(node) // an invalid term matches nothing
		stays := matches && (spec.NodeName == "" || spec.NodeName == node.Name) && taints.Tolerated(tolerations, node, corev1.TaintEffectNoExecute)
		wanted := stays && taints.Tolerated(tolerations, node, corev1.TaintEffectNoSchedule)
		here := byNode[node.Name]
		delete(byNode, node.Name)
		p.count(wanted, here)
		switch {
		case !stays:
			p.remove(here...)
		case len(here) > 0:
			sites = append(sites, p.settle(site{node: node.Name, wanted: wanted}, here))
		case wanted:
			p.create = append(p.create, node.Name)
			sites = append(sites, site{node: node.Name, wanted: true})
		}
	}
	// Of the pods whose node is gone, those that are bound are left to the pod garbage collector.
	for _, homeless := range byNode {
		p.remove(slices.DeleteFunc(homeless, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })...)
	}
	if p.surging {
		p.surge(sites)
	} else if p.strategy != nil {
		p.replace(sites)
	}
	p.wakeAt = p.availability.NextChange
	return p.plan
}

// groupByNode puts first on each node the pod that is best kept.
func groupByNode(pods []*corev1.Pod) map[string][]*corev1.Pod {
	byNode := make(map[string][]*corev1.Pod, len(pods))
	for _, pod := range pods {
		if node := nodeOf(pod); node != "" && (pod.DeletionTimestamp == nil || !podlife.Finished(pod)) {
			byNode[node] = append(byNode[node], pod)
		}
	}
	for _, here := range byNode {
		slices.SortFunc(here, func(a, b *corev1.Pod) int {
			return cmp.Or(cmp.Compare(b.Spec.NodeName, a.Spec.NodeName), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
		})
	}
	return byNode
}

// settle leaves one running pod on a node, or one of each template during a surge.
func (p *planner) settle(s site, pods []*corev1.Pod) site {
	for _, pod := range pods {
		slot := &s.old
		if p.upToDate(pod) {
			slot = &s.current
		}
		switch {
		case pod.DeletionTimestamp != nil:
		case podlife.Finished(pod):
			p.finished = append(p.finished, pod)
		case *slot != nil || !p.surging && (s.old != nil || s.current != nil):
			p.remove(pod)
		default:
			*slot = pod
		}
	}
	return s
}

// replace deletes old pods as far as maxUnavailable allows. Those that are not available cost nothing.
func (p *planner) replace(sites []site) {
	budget := max(controller.Portion(p.strategy.MaxUnavailable, int(p.status.DesiredNumberScheduled), true), 1)
	var candidates []*corev1.Pod
	for _, s := range sites {
		switch {
		case s.old != nil && p.availability.Available(s.old):
			candidates = append(candidates, s.old)
		case s.old != nil:
			p.remove(s.old)
			budget--
		case s.current == nil || !p.availability.Available(s.current):
			budget--
		}
	}
	p.remove(candidates[:min(max(budget, 0), len(candidates))]...)
}

// surge starts new pods beside old ones as far as maxSurge allows, and deletes an old one once it is not needed.
func (p *planner) surge(sites []site) {
	budget := max(controller.Portion(p.strategy.MaxSurge, int(p.status.DesiredNumberScheduled), true), 1)
	var candidates []string
	for _, s := range sites {
		switch {
		case s.old == nil:
		case s.current != nil && (p.availability.Available(s.current) || !podstate.Ready(s.old)):
			p.remove(s.old)
		case s.current != nil || slices.ContainsFunc(p.finished, func(pod *corev1.Pod) bool { return nodeOf(pod) == s.node }):
			budget--
		case !s.wanted:
		case p.availability.Available(s.old):
			candidates = append(candidates, s.node)
		default:
			p.create = append(p.create, s.node)
		}
	}
	p.create = append(p.create, candidates[:min(max(budget, 0), len(candidates))]...)
}

func (p *planner) count(wanted bool, pods []*corev1.Pod) {
	s := &p.status
	if !wanted {
		s.NumberMisscheduled += int32(min(len(pods), 1))
		return
	}
	s.DesiredNumberScheduled++
	if len(pods) > 0 {
		s.CurrentNumberScheduled++
		if podstate.Ready(pods[0]) {
			s.NumberReady++
		}
		if p.availability.Available(pods[0]) {
			s.NumberAvailable++
		}
		if p.upToDate(pods[0]) {
			s.UpdatedNumberScheduled++
		}
	}
	s.NumberUnavailable = s.DesiredNumberScheduled - s.NumberAvailable
}

func (p *planner) upToDate(pod *corev1.Pod) bool { return pod.Labels[hashLabel] == p.hash }

func (p *planner) remove(pods ...*corev1.Pod) {
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			p.delete = append(p.delete, pod)
		}
	}
}
