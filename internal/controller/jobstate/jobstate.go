// Package jobstate reads the conditions of a Job.
package jobstate

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// Holding returns a Job's first condition of one of these types that is true, or nil.
func Holding(status *batchv1.JobStatus, conditionTypes ...batchv1.JobConditionType) *batchv1.JobCondition {
	for i, condition := range status.Conditions {
		if condition.Status == corev1.ConditionTrue && slices.Contains(conditionTypes, condition.Type) {
			return &status.Conditions[i]
		}
	}
	return nil
}

// Outcome returns the condition with which a Job has finished, or nil.
func Outcome(job *batchv1.Job) *batchv1.JobCondition {
	return Holding(&job.Status, batchv1.JobComplete, batchv1.JobFailed)
}
