package why

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
)

func (f finding) explainPlacement(pod *corev1.Pod) {
	if len(pod.Spec.SchedulingGates) > 0 {
		var gates []string
		for _, gate := range pod.Spec.SchedulingGates {
			gates = append(gates, gate.Name)
		}
		f.because(Cause{
			Reason: "SchedulingGated", Message: "It is held by the scheduling gate " + strings.Join(gates, ", ") + ".",
			Fix: "Run the controller that lifts that gate, or remove it from spec.schedulingGates.",
		})
		return
	}
	if f.blameDeviceClaims(pod) {
		return // no node could do better
	}
	f.blameVolumeClaims(pod)
	switch verdict := podcondition.Find(pod, corev1.PodScheduled); {
	case f.explained() && (verdict == nil || !tallyPattern.MatchString(refusalsIn(verdict))):
	case verdict == nil:
		f.because(Cause{
			Reason: "NoScheduler", Message: fmt.Sprintf("The scheduler %q has not looked at it.", pod.Spec.SchedulerName),
			Fix: "Run a scheduler of that name, or correct spec.schedulerName.",
		})
	case pod.Status.NominatedNodeName != "":
		f.because(Cause{
			Reason: "Preempting", Message: "It waits for the pods that it has preempted to leave the node " + pod.Status.NominatedNodeName + ".",
			Fix: "Wait for their grace periods to end.",
		})
	case strings.HasPrefix(verdict.Message, "no nodes available"):
		f.because(Cause{Reason: "NoNodes", Message: "The cluster has no nodes.", Fix: "Add a node. In Pinnace, --sim-nodes or Config.SimNodes adds simulated ones."})
	default:
		f.blameNodes(pod, refusalsIn(verdict))
	}
}

// tallyPattern finds each count in a message such as "0/3 nodes are available: 1 node(s) were unschedulable, 2
// Insufficient cpu."
var tallyPattern = regexp.MustCompile(`(?:available:|,) (\d+) `)

// refusalsIn cuts off what the scheduler says about its attempts to make room.
func refusalsIn(verdict *corev1.PodCondition) string {
	message := verdict.Message
	for _, afterword := range []string{" preemption:", " still not schedulable", " no new claims to deallocate"} {
		message, _, _ = strings.Cut(message, afterword)
	}
	return message
}

// blameNodes gives one cause for each reason that nodes have to refuse the pod.
func (f finding) blameNodes(pod *corev1.Pod, message string) {
	tallies := tallyPattern.FindAllStringSubmatchIndex(message, -1)
	if len(tallies) == 0 {
		f.because(Cause{Reason: "Unschedulable", Message: "No node can take it.", Details: []string{message}, Fix: "Provide or correct what the scheduler's message names."})
	}
	for i, tally := range tallies {
		end := len(message)
		if i+1 < len(tallies) {
			end = tallies[i+1][0]
		}
		count, _ := strconv.Atoi(message[tally[2]:tally[3]])
		cause := f.causeOfRefusal(pod, strings.TrimRight(message[tally[1]:end], "., "))
		cause.Message = fmt.Sprintf("Refused by %s: %s.", plural(count, "node"), cause.Message)
		f.because(cause)
	}
}

func (f finding) blameVolumeClaims(pod *corev1.Pod) {
	for i := range pod.Spec.Volumes {
		name := podstate.ClaimName(pod, &pod.Spec.Volumes[i])
		if name == "" {
			continue
		}
		claim, missing := f.get(claims, f.Namespace, name)
		if missing && pod.Spec.Volumes[i].Ephemeral != nil {
			f.blameUnmadeClaim("FailedBinding")
		} else if missing {
			f.because(Cause{
				Reason: "MissingClaim", Message: fmt.Sprintf("The PersistentVolumeClaim %q does not exist.", name),
				Fix: fmt.Sprintf("Create the PersistentVolumeClaim %q in the namespace %s, or correct the name in the pod's spec.", name, f.Namespace),
			})
		}
		f.follow(claim)
	}
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// some names the first few.
func some(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
