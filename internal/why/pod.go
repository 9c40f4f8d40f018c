package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
)

func (f finding) examinePod(pod *corev1.Pod) {
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		f.fine("has finished")
	case pod.Status.Phase == corev1.PodFailed:
		f.wrong("has failed")
		f.explainFailure(pod)
	case podstate.Ready(pod):
		f.fine("is ready")
	case pod.Spec.NodeName == "":
		f.wrong("has no node")
		f.explainPlacement(pod)
	default:
		f.wrong("is not ready on the node %s", pod.Spec.NodeName)
		if !f.blameNode(pod.Spec.NodeName) {
			f.explainStart(pod)
		}
	}
}

func (f finding) explainFailure(pod *corev1.Pod) {
	status := pod.Status
	switch {
	case status.Reason == "DeadlineExceeded":
		f.because(Cause{Reason: status.Reason, Message: "It ran longer than its activeDeadlineSeconds.", Fix: "Raise activeDeadlineSeconds, or make the work quicker."})
	case status.Reason == "Evicted" && strings.Contains(status.Message, "exceed") && strings.Contains(status.Message, "limit"):
		f.because(Cause{
			Reason: status.Reason, Message: "Its node evicted it, for writing more than its own limit allows.", Details: []string{status.Message},
			Fix: "Raise that limit (ephemeral-storage, or the emptyDir's sizeLimit), or have the pod write to a claim.",
		})
	case status.Reason == "Evicted":
		f.because(Cause{
			Reason: status.Reason, Message: "Its node evicted it.", Details: []string{status.Message},
			Fix: "Set requests and limits that cover what the pod uses, or free that resource on the node.",
		})
	case status.Reason != "":
		f.because(Cause{
			Reason: status.Reason, Message: "It was ended as " + status.Reason + ".", Details: []string{status.Message},
			Fix: "Remove what that message names, and create the pod again.",
		})
	default:
		for _, c := range containersOf(pod) {
			if ended := c.status.State.Terminated; ended != nil && ended.ExitCode != 0 {
				f.blameExit(c, ended, "ended")
			}
		}
	}
}

// blameNode reports whether the node is missing or not ready, in which case the pod's own status may be stale.
func (f finding) blameNode(name string) bool {
	node, missing := f.get(nodes, "", name)
	if missing {
		f.because(Cause{
			Reason: "MissingNode", Message: fmt.Sprintf("Its node %s does not exist.", name),
			Fix: "Correct or remove spec.nodeName, or bring that node back.",
		})
	}
	return missing || node != nil && !nodeReady(as[corev1.Node](node)) && f.follow(node)
}

func (f finding) explainStart(pod *corev1.Pod) {
	containers := containersOf(pod)
	if slices.ContainsFunc(containers, container.yetToStart) && f.blameReferences(pod) {
		return
	}
	for _, c := range containers {
		if f.explainContainer(c); c.init && f.explained() {
			return // the others wait for it
		}
	}
	if f.explained() || f.blameReadinessGates(pod) {
		return
	}
	if len(pod.Status.ContainerStatuses) == 0 {
		f.because(Cause{
			Reason: "NoReportFromNode", Message: "Its node has not reported on it yet.",
			Fix: "Wait a moment. If it stays so, check that a kubelet runs for the node " + pod.Spec.NodeName + ".",
		})
		return
	}
	if f.blameVolumeClaims(pod); !f.explained() {
		f.blameDrivers(pod)
	}
	if !f.explained() {
		f.explainSetUp()
	}
}

var setUpFixes = map[string]string{
	"FailedMount":                   "Repair the volume that the message names.",
	"FailedAttachVolume":            "Check the volume's CSI driver, and that no pod on another node holds the volume.",
	"FailedMapVolume":               "Check the volume's CSI driver on that node.",
	"FailedCreatePodSandBox":        "Change the setting that the message names, or repair the node's runtime or network plugin.",
	"FailedPrepareDynamicResources": "Check that the device's driver runs on that node.",
	"FailedAllocateDevices":         "Check that the device plugin runs on that node, and that its devices are healthy.",
	"NetworkNotReady":               "Install or repair the node's network plugin.",
}

func (f finding) explainSetUp() {
	event := f.latest(func(event *corev1.Event) bool { return setUpFixes[event.Reason] != "" })
	if event == nil {
		f.because(Cause{Reason: "Starting", Message: "Its containers are being started, and nothing has failed.", Fix: "Wait. A large image takes time to pull."})
		return
	}
	f.because(Cause{Reason: event.Reason, Message: "Its node cannot set it up.", Details: []string{event.Message}, Fix: setUpFixes[event.Reason]})
}

func (f finding) blameReadinessGates(pod *corev1.Pod) bool {
	var closed []string
	for _, gate := range pod.Spec.ReadinessGates {
		if condition := cmp.Or(podcondition.Find(pod, gate.ConditionType), &corev1.PodCondition{}); condition.Status != corev1.ConditionTrue {
			closed = append(closed, string(gate.ConditionType))
		}
	}
	containersReady := podcondition.Find(pod, corev1.ContainersReady)
	if len(closed) == 0 || containersReady == nil || containersReady.Status != corev1.ConditionTrue {
		return false
	}
	f.because(Cause{
		Reason: "ReadinessGate", Message: "Its containers are ready, but not its readiness gate " + strings.Join(closed, ", ") + ".",
		Fix: "Run the controller that sets that condition to True, or remove it from readinessGates.",
	})
	return true
}
