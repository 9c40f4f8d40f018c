package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/scheduler/plugins"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// minNodesToScore is how many feasible nodes a search always looks for.
const minNodesToScore = 100

// attempt is one search for a candidate's node.
type attempt struct {
	*scheduler
	*candidate

	everywhere *scheduling.Rejection // set if a filter ruled out all nodes at once
	elsewhere  *scheduling.Rejection // the verdict on the nodes that a filter left out of the search
	verdicts   []verdict
}

type verdict struct {
	node      *scheduling.Node
	rejection *scheduling.Rejection
}

// trial is the profile's filters, made ready for the view as it is.
type trial []readyFilter

type readyFilter struct {
	plugin *plugin
	test   scheduling.NodeTest
}

func (a *attempt) noteObjector(p *plugin) {
	if !slices.Contains(a.objectors, p) {
		a.objectors = append(a.objectors, p)
	}
}

func (a *attempt) prepare(ctx context.Context) (t trial, everywhere *scheduling.Rejection, err error) {
	for _, p := range a.profile.at[filter] {
		test, err := p.impl.(scheduling.Filter).Filter(ctx, a.pod, a.view.Nodes())
		if rejection, ok := errors.AsType[*scheduling.Rejection](err); ok {
			a.noteObjector(p)
			return nil, rejection, nil
		}
		if err != nil {
			return nil, nil, fmt.Errorf("running Filter plugin %q: %w", p.name, err)
		}
		if test != nil {
			t = append(t, readyFilter{p, test})
		}
	}
	return t, nil, nil
}

// firstObjection gives nil if the node passes.
func (a *attempt) firstObjection(t trial, node *scheduling.Node) (*scheduling.Rejection, error) {
	for _, f := range t {
		switch rejection := f.test(node); {
		case rejection == nil:
		case rejection.Err != nil:
			return nil, fmt.Errorf("running %q filter plugin: %w", f.plugin.name, rejection.Err)
		default:
			a.noteObjector(f.plugin)
			return rejection, nil
		}
	}
	return nil, nil
}

// judge gives nil if the pod fits on the node, whether or not those for whom room is kept there ever come.
func (a *attempt) judge(ctx context.Context, t trial, node *scheduling.Node) (*scheduling.Rejection, error) {
	if len(a.nominees) > 0 {
		if rejection, err := a.judgeWithNominees(ctx, node); rejection != nil || err != nil {
			return rejection, err
		}
	}
	return a.firstObjection(t, node)
}

func (a *attempt) judgeWithNominees(ctx context.Context, node *scheduling.Node) (*scheduling.Rejection, error) {
	expected := false
	for _, other := range a.nominees[node.Name] {
		if other != a.candidate && other.pod.Priority() >= a.pod.Priority() {
			expected = true
			a.view.Place(view.On(other.pod, node.Name))
			defer a.view.Remove(other.pod.UID)
		}
	}
	if !expected {
		return nil, nil
	}
	t, everywhere, err := a.prepare(ctx)
	if everywhere != nil || err != nil {
		return everywhere, err
	}
	return a.firstObjection(t, node)
}

// judgeAfresh is judge for a view that has changed since the search.
func (a *attempt) judgeAfresh(ctx context.Context, node *scheduling.Node) (*scheduling.Rejection, error) {
	t, everywhere, err := a.prepare(ctx)
	if everywhere != nil || err != nil {
		return everywhere, err
	}
	return a.judge(ctx, t, node)
}

// search returns enough feasible nodes to choose well from. If there is none, it has a verdict on each.
func (a *attempt) search(ctx context.Context) (feasible []*scheduling.Node, err error) {
	var t trial
	if t, a.everywhere, err = a.prepare(ctx); a.everywhere != nil || err != nil {
		return nil, err
	}
	if node := a.view.Node(a.nominated); node != nil {
		if rejection, err := a.judge(ctx, t, node); rejection == nil {
			return []*scheduling.Node{node}, err
		}
	}
	nodes := a.searchSpace()
	enough, total := a.profile.enoughNodes(len(nodes)), len(a.view.Nodes())
	feasible = make([]*scheduling.Node, 0, enough)
	for i := 0; i < len(nodes) && len(feasible) < enough; i++ {
		if a.nextNode++; a.nextNode >= total {
			a.nextNode = 0
		}
		node := nodes[i]
		if a.elsewhere == nil {
			node = nodes[a.nextNode]
		}
		switch rejection, err := a.judge(ctx, t, node); {
		case err != nil:
			return nil, err
		case rejection == nil:
			feasible = append(feasible, node)
		case len(feasible) == 0:
			a.verdicts = append(a.verdicts, verdict{node, rejection})
		}
	}
	return feasible, nil
}

// searchSpace gives all nodes, unless a filter can name the only ones that might pass.
func (a *attempt) searchSpace() (nodes []*scheduling.Node) {
	for _, p := range a.profile.at[filter] {
		narrower, ok := p.impl.(plugins.Narrower)
		if !ok {
			continue
		}
		if names := narrower.Narrow(a.pod); names != nil {
			a.noteObjector(p)
			a.elsewhere = scheduling.RejectUnresolvable("node(s) didn't satisfy plugin(s) [" + p.name + "]")
			for _, name := range names {
				if node := a.view.Node(name); node != nil {
					nodes = append(nodes, node)
				}
			}
			return nodes
		}
	}
	return a.view.Nodes()
}

func (a *attempt) rejections() (all scheduling.Rejections) {
	if common := cmp.Or(a.everywhere, a.elsewhere); common != nil {
		for _, node := range a.view.Nodes() {
			all.Set(node.Name, common)
		}
	}
	for _, v := range a.verdicts {
		all.Set(v.node.Name, v.rejection)
	}
	return all
}

// best returns the node with the highest weighted score. Chance settles a tie.
func (a *attempt) best(ctx context.Context, nodes []*scheduling.Node) (*scheduling.Node, error) {
	if len(nodes) == 1 {
		return nodes[0], nil
	}
	totals, scores := make([]int64, len(nodes)), make([]int64, len(nodes))
	for _, p := range a.profile.at[score] {
		clear(scores)
		if err := p.impl.(scheduling.Scorer).Score(ctx, a.pod, nodes, scores); err != nil {
			return nil, fmt.Errorf("running Score plugin %q: %w", p.name, err)
		}
		for i, value := range scores {
			if value < 0 || value > scheduling.MaxScore {
				return nil, fmt.Errorf("plugin %q gave node %s a score of %d, which is not from 0 to %d", p.name, nodes[i].Name, value, scheduling.MaxScore)
			}
			totals[i] += value * p.weight
		}
	}
	highest := slices.Max(totals)
	var winners []*scheduling.Node
	for i, total := range totals {
		if total == highest {
			winners = append(winners, nodes[i])
		}
	}
	return winners[rand.IntN(len(winners))], nil
}

// enoughNodes gives the number of feasible nodes at which a search stops. By default that is half of a small cluster,
// and falls to a twentieth of a large one.
func (p *profile) enoughNodes(nodes int) int {
	percent := cmp.Or(p.percentageOfNodes, max(50-nodes/125, 5))
	return min(nodes, max(nodes*percent/100, minNodesToScore))
}
