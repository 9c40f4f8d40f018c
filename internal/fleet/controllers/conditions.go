package controllers

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

// The conditions that Cluster API does not have.
const (
	blockedCondition  = "Blocked"
	honouredCondition = "SettingsHonoured"
)

func (p *pass) set(obj api.Conditioned, name string, holds bool, reason, message string) {
	api.SetCondition(obj, p.now, name, holds, reason, message)
}

// flag sets a condition whose reasons are its name and the negation of that.
func (p *pass) flag(obj api.Conditioned, name string, holds bool, message string) {
	if holds {
		p.set(obj, name, true, name, message)
	} else {
		p.set(obj, name, false, "Not"+name, message)
	}
}

// unless sets a condition that holds, for the given reason, unless something is in the way.
func (p *pass) unless(obj api.Conditioned, name, reason string, o obstacle) {
	if o != (obstacle{}) {
		reason = o.reason
	}
	p.set(obj, name, o == obstacle{}, reason, o.message)
}

// block says whether an owner of machines waits for its user.
func (p *pass) block(obj api.Conditioned, o obstacle) {
	if o == (obstacle{}) {
		p.flag(obj, blockedCondition, false, "")
		return
	}
	p.warnOnce(obj, blockedCondition, o)
	p.set(obj, blockedCondition, true, o.reason, o.message)
}

// warnOnce records an event, unless a condition has said the same already.
func (p *pass) warnOnce(obj api.Conditioned, condition string, o obstacle) {
	if t := p.tracked[obj]; t != nil && o.message != "" && api.Condition(obj, condition).Message != o.message {
		p.recorder.Warning(events.About(t.Resource, obj), o.reason, "%s", o.message)
	}
}

// gate is a condition that another depends on.
type gate struct {
	name     string
	polarity clusterv1.ConditionPolarity
}

// summarize sets a condition that holds if all gates are open, and otherwise lists those that are not.
func (p *pass) summarize(obj api.Conditioned, name string, gates ...gate) {
	var closed []string
	for _, g := range gates {
		wanted := metav1.ConditionTrue
		if g.polarity == clusterv1.NegativePolarityCondition {
			wanted = metav1.ConditionFalse
		}
		if c := api.Condition(obj, g.name); c.Status != wanted {
			closed = append(closed, strings.TrimSuffix(fmt.Sprintf("* %s: %s", g.name, c.Message), ": "))
		}
	}
	p.flag(obj, name, len(closed) == 0, strings.Join(closed, "\n"))
}

// inOldForm repeats conditions under the names that clients of v1beta1 wait for. Names come in pairs, the old first.
func inOldForm(obj api.Conditioned, names ...string) (old clusterv1.Conditions) {
	for pair := range slices.Chunk(names, 2) {
		c := api.Condition(obj, pair[1])
		if c.Status == "" {
			continue
		}
		repeated := clusterv1.Condition{Type: clusterv1.ConditionType(pair[0]), Status: corev1.ConditionStatus(c.Status), LastTransitionTime: c.LastTransitionTime}
		if c.Status == metav1.ConditionFalse {
			repeated.Severity, repeated.Reason, repeated.Message = clusterv1.ConditionSeverityInfo, c.Reason, c.Message
		}
		old = append(old, repeated)
	}
	return old
}
