package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/controller/jobstate"
)

func (f finding) examineDeployment(d *appsv1.Deployment) {
	wanted, status := ptr.Deref(d.Spec.Replicas, 1), d.Status
	switch {
	case status.ObservedGeneration < d.Generation:
		f.wrong("is not ready")
		f.blameController()
		return
	case status.AvailableReplicas < wanted:
		f.wrong("is not ready: %d of %d pods are available", status.AvailableReplicas, wanted)
	case status.UpdatedReplicas < wanted || status.Replicas > wanted:
		f.wrong("has not finished its rollout: %d of %d pods are new, and %d old", status.UpdatedReplicas, wanted, status.Replicas-status.UpdatedReplicas)
	default:
		f.fine("is ready: %d of %d pods are available", status.AvailableReplicas, wanted)
		return
	}
	if d.Spec.Paused && status.UpdatedReplicas < wanted {
		f.because(Cause{Reason: "Paused", Message: "Its rollout is paused.", Fix: "kubectl rollout resume " + f.target()})
	}
	f.follow(f.owned(replicaSets)...)
	if !f.explained() && !f.blameLatestWarning("") {
		f.because(Cause{Reason: "RollingOut", Message: "Its pods are being replaced, and nothing has failed.", Fix: "Wait: kubectl rollout status " + f.target()})
	}
}

func (f finding) blameController() {
	f.because(Cause{
		Reason: "NoController", Message: "Its controller has not dealt with its latest change.",
		Fix: "Wait a moment. If it stays so, check that the controller for " + f.Kind + "s runs.",
	})
}

// examineReplicas is for the kinds that keep spec.replicas pods of their own.
func (f finding) examineReplicas(obj *object) {
	number := func(path ...string) int64 {
		n, _, _ := unstructured.NestedInt64(obj.Object, path...)
		return n
	}
	wanted, available := number("spec", "replicas"), number("status", "availableReplicas")
	own := f.owned(pods)
	switch {
	case available < wanted:
		f.wrong("is not ready: %d of %d pods are available", available, wanted)
	case wanted == 0 && len(own) > 0:
		f.wrong("still has %s", plural(len(own), "pod"))
	default:
		f.fine("is ready: %d of %d pods are available", available, wanted)
		return
	}
	for _, c := range conditionsOf(obj) {
		if c.Type == "ReplicaFailure" && c.Status == "True" { // it outlasts the events
			f.blameRefusal(c.Message)
		}
	}
	f.explainPods(own, int(wanted), number("spec", "minReadySeconds"))
}

func (f finding) examineDaemonSet(d *appsv1.DaemonSet) {
	wanted, available := d.Status.DesiredNumberScheduled, d.Status.NumberAvailable
	switch {
	case d.Status.ObservedGeneration < d.Generation:
		f.wrong("is not ready")
		f.explainPods(f.owned(pods), len(f.allNodes()), 0)
	case wanted == 0:
		f.wrong("has no pods")
		f.because(Cause{
			Reason: "NoMatchingNode", Message: "No node matches its nodeSelector, node affinity and tolerations.",
			Fix: "Label a node to match, or correct the template's nodeSelector or tolerations.",
		})
	case available < wanted:
		f.wrong("is not ready: %d of %d pods are available", available, wanted)
		f.explainPods(f.owned(pods), int(wanted), int64(d.Spec.MinReadySeconds))
	default:
		f.fine("is ready: %d of %d pods are available", available, wanted)
	}
}

// explainPods is for an owner that has fewer available pods than it wants.
func (f finding) explainPods(own []*object, wanted int, minReadySeconds int64) {
	live := slices.DeleteFunc(slices.Clone(own), func(pod *object) bool {
		phase, _, _ := unstructured.NestedString(pod.Object, "status", "phase")
		return phase == string(corev1.PodFailed)
	})
	if len(live) < wanted {
		f.blameRefusedCreation()
	}
	if !f.follow(live...) && !f.explained() && len(live) < wanted {
		f.follow(own...)
	}
	switch {
	case f.explained():
	case minReadySeconds > 0 && len(live) >= wanted:
		f.because(Cause{
			Reason: "MinReadySeconds", Message: fmt.Sprintf("Its pods are ready, and count as available after %d s of that.", minReadySeconds),
			Fix: "Wait, or lower minReadySeconds.",
		})
	default:
		f.blameController()
	}
}

// creationRefusals know the API server's reasons by a piece of their text. The first that matches applies.
var creationRefusals = []struct{ text, reason, message, fix string }{
	{"exceeded quota", "Quota", "they would exceed a ResourceQuota", "Raise that ResourceQuota, free some of it, or lower the pods' requests."},
	{"failed quota", "QuotaNeedsRequests", "a ResourceQuota needs requests or limits that they lack", "Set them on every container, or add a LimitRange with defaults."},
	{"violates PodSecurity", "PodSecurity", "they break the namespace's pod security level", "Set the securityContext as the message says, or relax the namespace's pod-security.kubernetes.io/enforce label."},
	{"failed calling webhook", "WebhookUnreachable", "an admission webhook does not answer", "Repair that webhook's server, or delete its configuration."},
	{"admission webhook", "WebhookDenied", "an admission webhook denies them", "Change the pod template as the webhook's message says."},
	{"ValidatingAdmissionPolicy", "PolicyDenied", "an admission policy denies them", "Change the pod template as the policy's message says."},
	{"error looking up service account", "MissingServiceAccount", "their ServiceAccount does not exist", "Create that ServiceAccount, or correct serviceAccountName."},
	{"no PriorityClass", "MissingPriorityClass", "their PriorityClass does not exist", "Create that PriorityClass, or correct priorityClassName."},
	{"RuntimeClass", "MissingRuntimeClass", "of their RuntimeClass", "Create that RuntimeClass, or correct runtimeClassName."},
	{" usage per ", "LimitRange", "they are outside a LimitRange", "Bring the pods' requests and limits within that LimitRange, or widen it."},
	{"", "CreationRefused", "the API server refuses them", "Change the pod template as the message says."},
}

// blameRefusedCreation passes over a refusal after which pods have been created.
func (f finding) blameRefusedCreation() {
	refusal, success := f.latest(hasReason("FailedCreate")), f.latest(hasReason("SuccessfulCreate"))
	if refusal != nil && (success == nil || lastSeen(success).Sub(lastSeen(refusal)) <= time.Second) {
		f.blameRefusal(refusal.Message)
	}
}

func (f finding) blameRefusal(text string) {
	for _, known := range creationRefusals {
		if strings.Contains(text, known.text) {
			f.because(Cause{Reason: known.reason, Message: "Its pods cannot be created, because " + known.message + ".", Details: []string{text}, Fix: known.fix})
			return
		}
	}
}

func (f finding) examineJob(job *batchv1.Job) {
	outcome := jobstate.Outcome(job)
	manager := ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName)
	switch {
	case outcome != nil && outcome.Type == batchv1.JobComplete:
		f.fine("has completed")
	case outcome != nil:
		f.wrong("has failed")
		f.because(Cause{
			Reason: outcome.Reason, Message: strings.TrimSuffix(cmp.Or(outcome.Message, outcome.Reason), ".") + ".",
			Fix: "Once the cause is gone, delete the Job and create it again: a failed one does not resume.",
		})
		f.follow(f.owned(pods)...)
	case ptr.Deref(job.Spec.Suspend, false):
		f.wrong("is not running")
		f.blameSuspension()
	case manager != batchv1.JobControllerName && job.Status.StartTime == nil:
		f.wrong("has not started")
		f.because(Cause{Reason: "ManagedElsewhere", Message: "It is left to the controller " + manager + ".", Fix: "Run that controller, or create the Job without managedBy."})
	default:
		f.examineRunningJob(job)
	}
}

func (f finding) examineRunningJob(job *batchv1.Job) {
	f.wrong("has not completed: %d pods are active, %d have succeeded and %d have failed", job.Status.Active, job.Status.Succeeded, job.Status.Failed)
	if job.Status.Active < ptr.Deref(job.Spec.Parallelism, 1) {
		f.blameRefusedCreation()
	}
	if f.follow(f.owned(pods)...) || f.explained() {
		return
	}
	if job.Status.Active == 0 {
		f.blameController()
		return
	}
	f.because(Cause{
		Reason: "Running", Message: "Its pods still run, and a pod finishes only when all its containers have.",
		Fix: "Wait. A helper that never exits belongs in initContainers, with restartPolicy: Always.",
	})
}

func (f finding) blameSuspension() {
	f.because(Cause{Reason: "Suspended", Message: "It is suspended.", Fix: "kubectl patch " + f.target() + ` -p '{"spec":{"suspend":false}}'`})
}

func (f finding) examineCronJob(cron *batchv1.CronJob) {
	runs := f.owned(jobs)
	switch {
	case ptr.Deref(cron.Spec.Suspend, false):
		f.wrong("starts no Jobs")
		f.blameSuspension()
	case len(runs) > 0 && f.follow(runs[len(runs)-1]):
		f.wrong("has a latest Job that has not completed")
	case len(runs) == 0 && f.blameLatestWarning("Change what that warning names."):
		f.wrong("has started no Job")
	default:
		f.fine("waits for its schedule, %s", cron.Spec.Schedule)
	}
}
