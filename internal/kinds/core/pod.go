package core

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const firstMinorWithPodGenerations = 33

var pod = kinds.Define(kinds.Spec[*corev1.Pod]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "Pod", Resource: "pods",
		ShortNames: []string{"po"}, Categories: []string{"all"}, Namespaced: true, ReturnDeleted: true,
		Actions: []*kinds.Kind{defineBinding("binding"), podEviction},
		Streams: []kinds.Stream{
			{Name: "attach", Kind: "PodAttachOptions", Verbs: []string{"create", "get"}},
			{Name: "exec", Kind: "PodExecOptions", Verbs: []string{"create", "get"}},
			{Name: "log", Kind: "Pod", Verbs: []string{"get"}},
			{Name: "portforward", Kind: "PodPortForwardOptions", Verbs: []string{"create", "get"}},
			{Name: "proxy", Kind: "PodProxyOptions", Verbs: []string{"create", "delete", "get", "patch", "update"}},
		},
	},
	Default: defaultPod,
	Rules:   kinds.Rules[*corev1.Pod]{ReadOnly: []string{"status"}, Prepare: preparePod, Validate: validatePod, Warn: warnPod},
	Subresources: map[string]kinds.Rules[*corev1.Pod]{
		"status": podStatusRules, "ephemeralcontainers": ephemeralContainerRules, "resize": resizeRules,
	},
	GracePeriod:   podGracePeriod,
	Columns:       podColumns,
	RowConditions: podRowConditions,
	Fields: map[string]func(*corev1.Pod) string{
		"spec.nodeName":            func(p *corev1.Pod) string { return p.Spec.NodeName },
		"spec.host":                func(p *corev1.Pod) string { return p.Spec.NodeName },
		"spec.restartPolicy":       func(p *corev1.Pod) string { return string(p.Spec.RestartPolicy) },
		"spec.schedulerName":       func(p *corev1.Pod) string { return p.Spec.SchedulerName },
		"spec.serviceAccountName":  func(p *corev1.Pod) string { return p.Spec.ServiceAccountName },
		"spec.hostNetwork":         func(p *corev1.Pod) string { return strconv.FormatBool(p.Spec.HostNetwork) },
		"status.phase":             func(p *corev1.Pod) string { return string(p.Status.Phase) },
		"status.podIP":             func(p *corev1.Pod) string { return p.Status.PodIP },
		"status.podIPs":            func(*corev1.Pod) string { return "" }, // Kubernetes accepts it and gives it no value
		"status.nominatedNodeName": func(p *corev1.Pod) string { return p.Status.NominatedNodeName },
	},
})

func defaultPod(r *release.Release, p *corev1.Pod) {
	podspec.DefaultPod(r, p)
	status := &p.Status
	// Where the two disagree, podIP wins: older clients know only that field.
	if status.PodIP != "" && (len(status.PodIPs) == 0 || status.PodIPs[0].IP != status.PodIP) {
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
	if len(status.PodIPs) > 0 {
		status.PodIP = status.PodIPs[0].IP
	}
	for _, list := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses} {
		for i := range list {
			podspec.RoundUp(list[i].AllocatedResources)
			if resources := list[i].Resources; resources != nil {
				podspec.RoundUp(resources.Limits, resources.Requests)
			}
		}
	}
}

func preparePod(r *kinds.Request, p, old *corev1.Pod) {
	if old != nil {
		if resizesByUpdate(r) {
			proposeResize(p, old)
		}
		settleSpec(r, p, old)
		return
	}
	podspec.DropGated(r, &p.Spec, nil)
	if r.AtLeast(firstMinorWithPodGenerations) {
		p.Generation = 1
	}
	p.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: podspec.QOSClass(&p.Spec)}
	if len(p.Spec.SchedulingGates) > 0 {
		p.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonSchedulingGated,
			Message: "Scheduling is blocked due to non-empty scheduling gates",
		}}
	}
	podspec.ResolveLabelKeys(r, p)
	for _, text := range podspec.SyncAppArmor(p) {
		warning.AddWarning(r.Context, "", text)
	}
}

// settleSpec ends the preparation of every update that may change a pod's spec.
func settleSpec(r *kinds.Request, p, old *corev1.Pod) {
	podspec.DropGated(r, &p.Spec, &old.Spec)
	if r.AtLeast(firstMinorWithPodGenerations) && kinds.SpecDiffers(p, old) {
		p.Generation++
	}
}

func warnPod(r *kinds.Request, p, old *corev1.Pod) []string {
	if old != nil {
		return nil // little of what they are about could be changed now
	}
	return podspec.PodWarnings(r, p)
}

func podGracePeriod(p *corev1.Pod, requested *int64) int64 {
	if p.Spec.NodeName == "" || podlife.Finished(p) {
		return 0
	}
	seconds := ptr.Deref(requested, ptr.Deref(p.Spec.TerminationGracePeriodSeconds, 0))
	if seconds < 0 {
		return 1
	}
	return seconds
}
