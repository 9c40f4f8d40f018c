package scheduling

import (
	"fmt"
	"slices"
	"strings"
)

// Rejection says why a pod cannot run somewhere. Users see its reasons in the FailedScheduling event, each after the
// number of nodes that share it, so a reason reads like "node(s) had no free licence".
type Rejection struct {
	Reasons []string
	// Unresolvable means that evicting pods from the node would not help.
	Unresolvable bool
	// Err is set by a [NodeTest] that cannot give a verdict. It fails the attempt, which is repeated later.
	Err error
}

// Reject returns a rejection that evicting other pods may cure.
func Reject(reasons ...string) *Rejection { return &Rejection{Reasons: reasons} }

// RejectUnresolvable returns a rejection that evicting other pods cannot cure.
func RejectUnresolvable(reasons ...string) *Rejection {
	return &Rejection{Reasons: reasons, Unresolvable: true}
}

func (r *Rejection) Error() string {
	if r.Err != nil {
		return r.Err.Error()
	}
	return strings.Join(r.Reasons, ", ")
}

// Rejections holds each node's verdict on one pod. The zero value has none.
type Rejections struct {
	byNode map[string]*Rejection
}

// Set records a node's verdict.
func (r *Rejections) Set(node string, rejection *Rejection) {
	if r.byNode == nil {
		r.byNode = map[string]*Rejection{}
	}
	r.byNode[node] = rejection
}

// For returns a node's verdict, or nil if it has none.
func (r Rejections) For(node string) *Rejection { return r.byNode[node] }

// String sums the verdicts up, as in "0/3 nodes are available: 1 Too many pods, 2 Insufficient cpu."
func (r Rejections) String() string {
	nodes := map[string]int{}
	for _, rejection := range r.byNode {
		for _, reason := range rejection.Reasons {
			nodes[reason]++
		}
	}
	var parts []string
	for reason, count := range nodes {
		parts = append(parts, fmt.Sprintf("%d %s", count, reason))
	}
	slices.Sort(parts)
	return fmt.Sprintf("0/%d nodes are available: %s.", len(r.byNode), strings.Join(parts, ", "))
}
