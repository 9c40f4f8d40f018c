package plugins

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

func (env Env) newTopologySpread(args configv1.PodTopologySpreadArgs) (scheduling.Plugin, error) {
	switch args.DefaultingType {
	case configv1.SystemDefaulting, "":
		if len(args.DefaultConstraints) > 0 {
			return nil, errors.New("defaultConstraints need defaultingType: List")
		}
		return &topologySpread{Env: env, systemDefaults: true, defaults: []corev1.TopologySpreadConstraint{
			{TopologyKey: corev1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: corev1.ScheduleAnyway},
			{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: corev1.ScheduleAnyway},
		}}, nil
	case configv1.ListDefaulting:
		for i, c := range args.DefaultConstraints {
			known := c.WhenUnsatisfiable == corev1.DoNotSchedule || c.WhenUnsatisfiable == corev1.ScheduleAnyway
			if !known || c.MaxSkew < 1 || c.TopologyKey == "" || c.LabelSelector != nil {
				return nil, fmt.Errorf("defaultConstraints[%d] needs a topologyKey, a maxSkew above 0, whenUnsatisfiable "+
					"DoNotSchedule or ScheduleAnyway, and no labelSelector", i)
			}
		}
		return &topologySpread{Env: env, defaults: args.DefaultConstraints}, nil
	}
	return nil, fmt.Errorf("defaultingType %q is unknown: use System or List", args.DefaultingType)
}

// spreads resolves the pod's constraints with this action. A pod that has none at all gets the profile's defaults.
func (p *topologySpread) spreads(ctx context.Context, pod *corev1.Pod, action corev1.UnsatisfiableConstraintAction) (spreads []spread) {
	constraints, own := pod.Spec.TopologySpreadConstraints, true
	if len(constraints) == 0 {
		constraints, own = p.defaults, false
	}
	var peers labels.Selector
	for _, c := range constraints {
		if c.WhenUnsatisfiable != action {
			continue
		}
		if own {
			peers = both(view.Selector(c.LabelSelector), sharingLabels(pod, c.MatchLabelKeys))
		} else if peers == nil {
			if peers = p.defaultPeers(ctx, pod); peers.Empty() {
				return nil
			}
		}
		spreads = append(spreads, spread{
			key: c.TopologyKey, maxSkew: int(c.MaxSkew), minDomains: max(int(ptr.Deref(c.MinDomains, 1)), 1),
			group:          view.Query{Namespaces: []string{pod.Namespace}, Selector: peers, SkipTerminating: true},
			honorsAffinity: ptr.Deref(c.NodeAffinityPolicy, "") != corev1.NodeInclusionPolicyIgnore,
			honorsTaints:   ptr.Deref(c.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor,
		})
	}
	return spreads
}

func sharingLabels(pod *corev1.Pod, keys []string) labels.Selector {
	shared := labels.Set{}
	for _, key := range keys {
		if value, ok := pod.Labels[key]; ok {
			shared[key] = value
		}
	}
	return labels.SelectorFromValidatedSet(shared)
}

// both selects what a and b select.
func both(a, b labels.Selector) labels.Selector {
	requirements, selectable := b.Requirements()
	if !selectable {
		return b
	}
	return a.Add(requirements...)
}

// defaultPeers selects the pods that share the pod's Services and its controller. These only guide the spread, so
// one that cannot be read is passed over.
func (p *topologySpread) defaultPeers(ctx context.Context, pod *corev1.Pod) labels.Selector {
	peers := labels.Everything()
	services, _ := client.Services.On(p.Client).List(ctx, pod.Namespace)
	for _, service := range services {
		if labels.ValidatedSetSelector(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			peers = both(peers, labels.SelectorFromValidatedSet(service.Spec.Selector))
		}
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return peers
	}
	switch owner.APIVersion + " " + owner.Kind {
	case "apps/v1 ReplicaSet":
		if set, err := client.ReplicaSets.On(p.Client).Get(ctx, pod.Namespace, owner.Name); err == nil {
			return both(peers, view.Selector(set.Spec.Selector))
		}
	case "apps/v1 StatefulSet":
		if set, err := client.StatefulSets.On(p.Client).Get(ctx, pod.Namespace, owner.Name); err == nil {
			return both(peers, view.Selector(set.Spec.Selector))
		}
	case "v1 ReplicationController":
		if set, err := client.ReplicationControllers.On(p.Client).Get(ctx, pod.Namespace, owner.Name); err == nil {
			return both(peers, labels.SelectorFromValidatedSet(set.Spec.Selector))
		}
	}
	return peers
}
