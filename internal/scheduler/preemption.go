package scheduler

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

var (
	noVictims  = scheduling.Reject("No preemption victims found for incoming pod")
	notHelpful = scheduling.RejectUnresolvable("Preemption is not helpful for scheduling")
)

// preemption makes room for a pod by evicting pods of lower priority from one node. It differs from the other
// plugins in running the filters itself, which it does through the attempt in progress.
type preemption struct {
	scheduler *scheduler
	// The search ends when it has plans for this many nodes, or this share of them, whichever is more.
	enoughNodes, enoughPercent int
}

func (s *scheduler) newPreemption(args configv1.DefaultPreemptionArgs) (scheduling.Plugin, error) {
	nodes, percent := int(ptr.Deref(args.MinCandidateNodesAbsolute, 100)), int(ptr.Deref(args.MinCandidateNodesPercentage, 10))
	if nodes < 0 || percent < 0 || percent > 100 || nodes+percent == 0 {
		return nil, fmt.Errorf("minCandidateNodesAbsolute is %d and minCandidateNodesPercentage is %d: "+
			"neither may be negative, one must be above 0, and the percentage at most 100", nodes, percent)
	}
	return preemption{scheduler: s, enoughNodes: nodes, enoughPercent: percent}, nil
}

func (p preemption) PostFilter(ctx context.Context, _ *scheduling.Pod, nodes []*scheduling.Node, rejections scheduling.Rejections) (string, error) {
	a := p.scheduler.current
	if objection := a.objectionToPreempting(ctx, rejections); objection != nil {
		return a.nominated, scheduling.Reject("preemption: " + objection.Error())
	}
	plans, verdicts, err := p.findPlans(ctx, a, nodes, rejections)
	if err != nil {
		return "", err
	}
	if len(plans) == 0 {
		return "", scheduling.Reject("preemption: " + verdicts.String())
	}
	chosen := slices.MinFunc(plans, compareHarm)
	return chosen.node, a.carryOut(ctx, chosen)
}

func (a *attempt) objectionToPreempting(ctx context.Context, rejections scheduling.Rejections) *scheduling.Rejection {
	if ptr.Deref(a.pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever {
		return scheduling.Reject("not eligible due to preemptionPolicy=Never.")
	}
	if node := a.view.Node(a.nominated); node != nil && !rejections.For(node.Name).Unresolvable && slices.ContainsFunc(node.Pods, a.isMakingWay) {
		return scheduling.Reject("not eligible due to a terminating pod on the nominated node.")
	}
	for _, p := range a.profile.guards {
		if objection := p.impl.(scheduling.PreemptionGuard).MayPreempt(ctx, a.pod); objection != nil {
			a.noteObjector(p)
			return objection
		}
	}
	return nil
}

// isMakingWay reports whether a pod's eviction has been decided, by this process or before a restart.
func (a *attempt) isMakingWay(other *scheduling.Pod) bool {
	preempted := func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && c.Reason == corev1.PodReasonPreemptionByScheduler
	}
	return slices.Contains(a.victims, other.UID) ||
		other.Priority() < a.pod.Priority() && other.DeletionTimestamp != nil && slices.ContainsFunc(other.Status.Conditions, preempted)
}

// findPlans goes on past its quota of nodes for as long as every plan would break a disruption budget.
func (p preemption) findPlans(ctx context.Context, a *attempt, nodes []*scheduling.Node, rejections scheduling.Rejections) (plans []*plan, verdicts scheduling.Rejections, err error) {
	var budgets []budget
	anyBelow := a.view.HasPodBelow(a.pod.Priority())
	if anyBelow {
		if budgets, err = readBudgets(ctx, a.Client); err != nil {
			return nil, verdicts, err
		}
	}
	enough, harmless := max(p.enoughNodes, len(nodes)*p.enoughPercent/100), false
	for i, start := 0, rand.IntN(len(nodes)); i < len(nodes) && (len(plans) < enough || !harmless); i++ {
		node := nodes[(start+i)%len(nodes)]
		var found *plan
		verdict := noVictims
		if rejections.For(node.Name).Unresolvable {
			verdict = notHelpful
		} else if anyBelow {
			if found, verdict, err = a.planFor(ctx, node, budgets); err != nil {
				return nil, verdicts, err
			}
		}
		if found == nil {
			verdicts.Set(node.Name, verdict)
			continue
		}
		plans, harmless = append(plans, found), harmless || found.brokenBudgets == 0
	}
	return plans, verdicts, nil
}

// carryOut starts the evictions, and takes the node from lesser pods that were promised it.
func (a *attempt) carryOut(ctx context.Context, chosen *plan) error {
	for _, other := range slices.Clone(a.nominees[chosen.node]) {
		if other.pod.Priority() < a.pod.Priority() {
			a.nominate(ctx, other, "")
			if other.victims = nil; other.state == parked || other.state == due {
				a.pending.activate(other)
			}
		}
	}
	var victims []types.UID
	for _, victim := range chosen.victims {
		victims = append(victims, victim.UID)
		e := &eviction{victim: victim.Pod, preemptor: a.pod.Pod, profile: a.profile}
		if a.Release.Enabled("SchedulerAsyncPreemption") {
			a.evictions.Add(e)
		} else if err := a.evict(ctx, e); err != nil {
			return err
		}
	}
	a.victims = victims
	return nil
}
