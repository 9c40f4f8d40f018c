package horizontalscaling

import (
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// longestPolicyPeriod is what validation allows for periodSeconds.
const longestPolicyPeriod = 30 * time.Minute

type stamped struct {
	replicas int32
	at       time.Time
}

// history is what the pace of an autoscaler depends on. Like Kubernetes' own, it is lost at a restart.
type history struct {
	proposals []stamped
	changes   []stamped // replicas added, or less than zero removed
}

// begin counts the size at first sight as a proposal, so that neither a new autoscaler nor a restart scales down at once.
func (h *history) begin(replicas int32, now time.Time) {
	if h.proposals == nil {
		h.proposals = []stamped{{replicas, now}}
	}
}

func (h *history) recordChange(added int32, now time.Time) {
	h.changes = append(since(h.changes, now.Add(-longestPolicyPeriod)), stamped{added, now})
}

// since returns the end of a list that is in order of time.
func since(list []stamped, cutoff time.Time) []stamped {
	if i := slices.IndexFunc(list, func(s stamped) bool { return s.at.After(cutoff) }); i >= 0 {
		return list[i:]
	}
	return nil
}

// pace turns what the metrics propose into the next size, and says in two conditions what held it back.
func (h *history) pace(spec *autoscalingv2.HorizontalPodAutoscalerSpec, current, proposed int32, downWindow time.Duration, now time.Time) (replicas int32, stability, limit condition) {
	// With no behavior, the highest recent proposal holds even if it is above the current size.
	var upWindow time.Duration
	if spec.Behavior != nil {
		upWindow = controller.Seconds(*spec.Behavior.ScaleUp.StabilizationWindowSeconds)
		if seconds := spec.Behavior.ScaleDown.StabilizationWindowSeconds; seconds != nil {
			downWindow = controller.Seconds(*seconds)
		}
	}
	lowest, highest := proposed, proposed
	for _, p := range since(h.proposals, now.Add(-upWindow)) {
		lowest = min(lowest, p.replicas)
	}
	for _, p := range since(h.proposals, now.Add(-downWindow)) {
		highest = max(highest, p.replicas)
	}
	h.proposals = append(since(h.proposals, now.Add(-max(upWindow, downWindow))), stamped{proposed, now})

	stable, floor, ceiling := highest, int32(0), roundUp(max(2*float64(current), 4))
	if spec.Behavior != nil {
		stable = min(max(current, lowest), highest)
		floor = current - min(h.allowance(spec.Behavior.ScaleDown, current, -1, now), current)
		ceiling = roundUp(float64(current) + float64(h.allowance(spec.Behavior.ScaleUp, current, +1, now)))
	}
	switch {
	case stable == proposed:
		stability = readyForNewScale
	case stable < proposed:
		stability = scaleUpStabilized
	default:
		stability = scaleDownStabilized
	}
	replicas, limit = confine(stable, floor, ceiling, spec)
	return replicas, stability, limit
}

// confine keeps a size within the rate's floor and ceiling, and within the autoscaler's own range.
func confine(replicas, floor, ceiling int32, spec *autoscalingv2.HorizontalPodAutoscalerSpec) (int32, condition) {
	switch {
	case replicas < floor && floor > *spec.MinReplicas:
		return floor, scaleDownLimit
	case replicas < *spec.MinReplicas:
		return *spec.MinReplicas, tooFewReplicas
	case replicas > ceiling && ceiling < spec.MaxReplicas:
		return ceiling, scaleUpLimit
	case replicas > spec.MaxReplicas:
		return spec.MaxReplicas, tooManyReplicas
	}
	return replicas, desiredWithinRange
}

// allowance is how many replicas the rules let come (direction +1) or go (-1) now.
func (h *history) allowance(rules *autoscalingv2.HPAScalingRules, current int32, direction float64, now time.Time) int32 {
	if *rules.SelectPolicy == autoscalingv2.DisabledPolicySelect {
		return 0
	}
	steps := make([]int32, len(rules.Policies))
	for i, policy := range rules.Policies {
		start := float64(current)
		for _, change := range since(h.changes, now.Add(-controller.Seconds(policy.PeriodSeconds))) {
			start -= float64(change.replicas)
		}
		end := start + direction*float64(policy.Value)
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			end = direction * math.Ceil(direction*start*(1+direction*float64(policy.Value)/100))
		}
		steps[i] = roundUp(direction * (end - float64(current)))
	}
	if *rules.SelectPolicy == autoscalingv2.MinChangePolicySelect {
		return slices.Min(steps)
	}
	return slices.Max(steps)
}
