package job

import (
	"cmp"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
)

func tracked(pod *corev1.Pod) bool {
	return slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer)
}

func indexed(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.CompletionMode, "") == batchv1.IndexedCompletion
}

// waitsForTermination reports whether a deleted pod keeps its place until it has stopped.
func waitsForTermination(job *batchv1.Job) bool {
	return job.Spec.PodFailurePolicy != nil || ptr.Deref(job.Spec.PodReplacementPolicy, "") == batchv1.Failed
}

func hasFailed(job *batchv1.Job, pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || podstate.Terminating(pod) && !waitsForTermination(job)
}

// listed returns the pods whose outcome the status has but does not count yet.
func (p *planner) listed() sets.Set[types.UID] {
	uncounted := p.status.UncountedTerminatedPods
	return sets.New(uncounted.Succeeded...).Insert(uncounted.Failed...)
}

// observe works out how far the Job has come.
func (p *planner) observe() {
	p.countReleased()
	uncounted, listed := p.status.UncountedTerminatedPods, p.listed()
	p.succeeded = p.status.Succeeded + int32(len(uncounted.Succeeded))
	p.failed = p.status.Failed + int32(len(uncounted.Failed))
	var ready int32
	for _, pod := range p.pods {
		if podstate.Active(pod) {
			p.active = append(p.active, pod)
			if podstate.Ready(pod) {
				ready++
			}
		} else if podstate.Terminating(pod) {
			p.terminating = append(p.terminating, pod)
		}
		switch {
		case !tracked(pod) || listed.Has(pod.UID) || !p.inRange(pod):
		case pod.Status.Phase == corev1.PodSucceeded:
			p.succeeded++
		case hasFailed(p.job, pod) && !ignored(p.job, pod):
			p.failed++
		}
	}
	p.status.Active, p.status.Ready, p.status.Terminating = int32(len(p.active)), &ready, new(int32(len(p.terminating)))
	if indexed(p.job) {
		p.observeIndexes()
	}
}

// countReleased moves the listed pods whose finalizer is gone to the counters.
func (p *planner) countReleased() {
	held := sets.New[types.UID]()
	for _, pod := range p.pods {
		if tracked(pod) {
			held.Insert(pod.UID)
		}
	}
	move := func(list *[]types.UID, counter *int32) {
		before := len(*list)
		*list = slices.DeleteFunc(*list, func(uid types.UID) bool { return !held.Has(uid) })
		*counter += int32(before - len(*list))
	}
	uncounted := cmp.Or(p.status.UncountedTerminatedPods, &batchv1.UncountedTerminatedPods{})
	move(&uncounted.Succeeded, &p.status.Succeeded)
	move(&uncounted.Failed, &p.status.Failed)
	p.status.UncountedTerminatedPods = uncounted
}

func (p *planner) observeIndexes() {
	completions := int(ptr.Deref(p.job.Spec.Completions, 0))
	p.completedIndexes = parseIndexes(p.status.CompletedIndexes, completions)
	p.failedIndexes = parseIndexes(ptr.Deref(p.status.FailedIndexes, ""), completions)
	counted := slices.DeleteFunc(slices.Clone(p.pods), func(pod *corev1.Pod) bool { return !tracked(pod) || !p.inRange(pod) })
	for _, pod := range counted {
		if pod.Status.Phase == corev1.PodSucceeded && !p.failedIndexes.has(indexOf(pod)) {
			p.completedIndexes.add(indexOf(pod))
		}
	}
	p.succeeded = int32(p.completedIndexes.count())
	p.status.Succeeded, p.status.CompletedIndexes = p.succeeded, p.completedIndexes.String()
	if p.job.Spec.BackoffLimitPerIndex != nil {
		p.observeIndexFailures(counted)
		p.status.FailedIndexes = new(p.failedIndexes.String())
	}
}

func (p *planner) observeIndexFailures(pods []*corev1.Pod) {
	p.lastFailure = map[int]*corev1.Pod{}
	for _, pod := range pods {
		index := indexOf(pod)
		if p.completedIndexes.has(index) {
			continue
		}
		if hasFailed(p.job, pod) && exhaustsIndex(p.job, pod) {
			p.failedIndexes.add(index)
		}
		if last := p.lastFailure[index]; last == nil || attemptOf(pod).tries() > attemptOf(last).tries() {
			p.lastFailure[index] = pod
		}
	}
	maps.DeleteFunc(p.lastFailure, func(index int, pod *corev1.Pod) bool {
		return !hasFailed(p.job, pod) || p.failedIndexes.has(index)
	})
}

// account lists the outcomes of finished pods and releases them. When a Job ends or is deleted it releases all.
func (p *planner) account(ending *batchv1.JobCondition) {
	uncounted, listed := p.status.UncountedTerminatedPods, p.listed()
	failing := ending != nil && ending.Type == batchv1.JobFailureTarget
	over := ending != nil || p.job.DeletionTimestamp != nil
	for _, pod := range p.pods {
		succeeded := pod.Status.Phase == corev1.PodSucceeded
		failed := !succeeded && (failing || hasFailed(p.job, pod))
		if !tracked(pod) || !over && (!succeeded && !failed || p.lastFailure[indexOf(pod)] == pod) {
			continue
		}
		switch {
		case listed.Has(pod.UID) || !p.inRange(pod):
		case len(uncounted.Succeeded)+len(uncounted.Failed) >= maxUncounted:
			continue
		case succeeded && !indexed(p.job):
			uncounted.Succeeded = append(uncounted.Succeeded, pod.UID)
		case failed && !ignored(p.job, pod):
			uncounted.Failed = append(uncounted.Failed, pod.UID)
		}
		p.release = append(p.release, pod)
	}
}

// inRange is false for a pod of an indexed Job whose index the Job does not have, or no longer has.
func (p *planner) inRange(pod *corev1.Pod) bool {
	index := indexOf(pod)
	return !indexed(p.job) || index >= 0 && index < int(ptr.Deref(p.job.Spec.Completions, 0))
}
