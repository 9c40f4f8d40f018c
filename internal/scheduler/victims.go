package scheduler

import (
	"cmp"
	"context"
	"math"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// plan is a set of evictions after which a pod fits on a node.
type plan struct {
	node          string
	victims       []*scheduling.Pod // the most important first; never empty
	brokenBudgets int               // how many of them a disruption budget protects
}

// compareHarm puts first the plan that does the least harm.
func compareHarm(a, b *plan) int {
	// Priorities are shifted above zero, so that one more victim never lowers the sum.
	weight := func(p *plan) (sum int64) {
		for _, victim := range p.victims {
			sum += int64(victim.Priority()) - math.MinInt32
		}
		return sum
	}
	return cmp.Or(
		cmp.Compare(a.brokenBudgets, b.brokenBudgets),
		cmp.Compare(a.victims[0].Priority(), b.victims[0].Priority()),
		cmp.Compare(weight(a), weight(b)),
		cmp.Compare(len(a.victims), len(b.victims)),
		compareImportance(b.victims[0], a.victims[0]),
	)
}

// compareImportance puts first the higher priority, and then the pod that has run longer.
func compareImportance(a, b *scheduling.Pod) int {
	started := func(pod *scheduling.Pod) int64 {
		if pod.Status.StartTime == nil {
			return math.MaxInt64
		}
		return pod.Status.StartTime.Unix()
	}
	return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), cmp.Compare(started(a), started(b)))
}

// planFor takes all lesser pods off the node, and then puts back as many as it can: first those that a budget
// protects, and the more important before the less. It returns a plan or a rejection, and leaves the view as it was.
func (a *attempt) planFor(ctx context.Context, node *scheduling.Node, budgets []budget) (*plan, *scheduling.Rejection, error) {
	lesser := slices.DeleteFunc(slices.Clone(node.Pods), func(pod *scheduling.Pod) bool { return pod.Priority() >= a.pod.Priority() })
	if len(lesser) == 0 {
		return nil, noVictims, nil
	}
	defer func() {
		for _, pod := range lesser {
			if a.view.Pod(pod.UID) == nil {
				a.view.Place(pod)
			}
		}
	}()
	for _, pod := range lesser {
		a.view.Remove(pod.UID)
	}
	if rejection, err := a.judgeAfresh(ctx, node); rejection != nil || err != nil {
		return nil, rejection, err
	}
	slices.SortStableFunc(lesser, compareImportance)
	protected, others := splitByBudgets(lesser, budgets)
	found := &plan{node: node.Name}
	for i, pod := range slices.Concat(protected, others) {
		a.view.Place(pod)
		rejection, err := a.judgeAfresh(ctx, node)
		if err != nil {
			return nil, nil, err
		}
		if rejection == nil {
			continue
		}
		a.view.Remove(pod.UID)
		if found.victims = append(found.victims, pod); i < len(protected) {
			found.brokenBudgets++
		}
	}
	if len(found.victims) == 0 { // storage changed since the search, and its hint is on the way
		return nil, noVictims, nil
	}
	slices.SortStableFunc(found.victims, compareImportance)
	return found, nil, nil
}

type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
}

func readBudgets(ctx context.Context, c client.Interface) (budgets []budget, err error) {
	all, err := client.PodDisruptionBudgets.On(c).List(ctx, "")
	for _, b := range all {
		budgets = append(budgets, budget{b, view.Selector(b.Spec.Selector)})
	}
	return budgets, err
}

// splitByBudgets spends each budget's allowance on the pods in turn. Those that find it used up are protected.
func splitByBudgets(pods []*scheduling.Pod, budgets []budget) (protected, others []*scheduling.Pod) {
	spent := make([]int32, len(budgets))
	for _, pod := range pods {
		over := false
		for i, b := range budgets {
			if _, counted := b.Status.DisruptedPods[pod.Name]; !counted && b.Namespace == pod.Namespace && b.selector.Matches(labels.Set(pod.Labels)) {
				spent[i]++
				over = over || spent[i] > b.Status.DisruptionsAllowed
			}
		}
		if over {
			protected = append(protected, pod)
		} else {
			others = append(others, pod)
		}
	}
	return protected, others
}
