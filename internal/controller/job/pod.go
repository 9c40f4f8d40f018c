package job

import (
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/podcontrol"
)

const (
	indexKey      = batchv1.JobCompletionIndexAnnotation // also a label
	indexVariable = "JOB_COMPLETION_INDEX"
	// maxNamePrefix leaves room in a host name for the random suffix.
	maxNamePrefix = validation.DNS1123LabelMaxLength - 5
)

// attempt is one run of one index. Jobs without indexes use the zero value.
type attempt struct {
	index, failures, ignoredFailures int
}

// tries is how many attempts came before.
func (a attempt) tries() int { return a.failures + a.ignoredFailures }

func attemptOf(pod *corev1.Pod) attempt {
	return attempt{
		index:           indexOf(pod),
		failures:        max(number(pod, batchv1.JobIndexFailureCountAnnotation), 0),
		ignoredFailures: max(number(pod, batchv1.JobIndexIgnoredFailureCountAnnotation), 0),
	}
}

func attemptAfter(job *batchv1.Job, failed *corev1.Pod) attempt {
	next := attemptOf(failed)
	if ignored(job, failed) {
		next.ignoredFailures++
	} else {
		next.failures++
	}
	return next
}

// indexOf is negative for a pod without an index.
func indexOf(pod *corev1.Pod) int { return number(pod, indexKey) }

func number(pod *corev1.Pod, annotation string) int {
	if text, ok := pod.Annotations[annotation]; ok {
		if n, err := strconv.ParseInt(text, 10, 32); err == nil {
			return int(n)
		}
	}
	return -1
}

func newPod(job *batchv1.Job, a attempt) *corev1.Pod {
	pod := podcontrol.FromTemplate(&job.Spec.Template, ownership.Of(client.Jobs, job))
	if !tracked(pod) {
		pod.Finalizers = append(pod.Finalizers, batchv1.JobTrackingFinalizer)
	}
	if !indexed(job) {
		return pod
	}
	index := strconv.Itoa(a.index)
	suffix := "-" + index + "-"
	pod.GenerateName = job.Name[:min(len(job.Name), maxNamePrefix-len(suffix))] + suffix
	pod.Spec.Hostname = job.Name + "-" + index
	pod.Labels, pod.Annotations = controller.With(pod.Labels, indexKey, index), controller.With(pod.Annotations, indexKey, index)
	if job.Spec.BackoffLimitPerIndex != nil {
		pod.Annotations[batchv1.JobIndexFailureCountAnnotation] = strconv.Itoa(a.failures)
		if a.ignoredFailures > 0 {
			pod.Annotations[batchv1.JobIndexIgnoredFailureCountAnnotation] = strconv.Itoa(a.ignoredFailures)
		}
	}
	addIndexVariable(pod.Spec.InitContainers)
	addIndexVariable(pod.Spec.Containers)
	return pod
}

func addIndexVariable(containers []corev1.Container) {
	for i := range containers {
		if env := containers[i].Env; !slices.ContainsFunc(env, func(v corev1.EnvVar) bool { return v.Name == indexVariable }) {
			containers[i].Env = append(env, corev1.EnvVar{Name: indexVariable, ValueFrom: &corev1.EnvVarSource{
				FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + indexKey + "']"},
			}})
		}
	}
}
