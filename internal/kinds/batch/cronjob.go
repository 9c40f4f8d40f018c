package batch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // so that zones are known on a machine that has none

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// maxCronJobName leaves room in a label value for the timestamp that each job's name gets.
const maxCronJobName = 52

var jobTemplatePath = specPath.Child("jobTemplate", "spec")

var cronJob = kinds.Define(kinds.Spec[*batchv1.CronJob]{
	Info: kinds.Info{
		GroupVersion: batchv1.SchemeGroupVersion, Name: "CronJob", Resource: "cronjobs",
		ShortNames: []string{"cj"}, Categories: []string{"all"}, Namespaced: true,
	},
	Default:      defaultCronJob,
	Rules:        kinds.Rules[*batchv1.CronJob]{ReadOnly: []string{"status"}, Prepare: prepareCronJob, Validate: validateCronJob, Warn: warnCronJob},
	Subresources: map[string]kinds.Rules[*batchv1.CronJob]{"status": {ReadOnly: []string{"spec"}}},
	SpecChanged:  kinds.SpecDiffers[*batchv1.CronJob],
	Columns: []kinds.Column[*batchv1.CronJob]{
		kinds.NameColumn[*batchv1.CronJob](),
		{Name: "Schedule", Description: batchv1.CronJobSpec{}.SwaggerDoc()["schedule"], Cell: func(c *batchv1.CronJob, _ time.Time) any {
			return c.Spec.Schedule
		}},
		{Name: "Timezone", Description: batchv1.CronJobSpec{}.SwaggerDoc()["timeZone"], Cell: func(c *batchv1.CronJob, _ time.Time) any {
			return ptr.Deref(c.Spec.TimeZone, "<none>")
		}},
		{Name: "Suspend", Type: "boolean", Description: batchv1.CronJobSpec{}.SwaggerDoc()["suspend"], Cell: func(c *batchv1.CronJob, _ time.Time) any {
			if *c.Spec.Suspend {
				return "True"
			}
			return "False"
		}},
		podspec.CountColumn("Active", batchv1.CronJobStatus{}.SwaggerDoc()["active"], func(c *batchv1.CronJob) int32 { return int32(len(c.Status.Active)) }),
		{Name: "Last Schedule", Description: batchv1.CronJobStatus{}.SwaggerDoc()["lastScheduleTime"], Cell: func(c *batchv1.CronJob, now time.Time) any {
			if c.Status.LastScheduleTime == nil {
				return "<none>"
			}
			return kinds.Since(c.Status.LastScheduleTime.Time, now)
		}},
		kinds.AgeColumn[*batchv1.CronJob](),
		podspec.ContainersColumn(1, cronJobTemplate),
		podspec.ImagesColumn(1, cronJobTemplate),
		podspec.SelectorColumn(func(c *batchv1.CronJob) string { return metav1.FormatLabelSelector(c.Spec.JobTemplate.Spec.Selector) }),
	},
})

// cronJobTemplate gives nil for a nil CronJob.
func cronJobTemplate(c *batchv1.CronJob) *corev1.PodTemplateSpec {
	if c == nil {
		return nil
	}
	return &c.Spec.JobTemplate.Spec.Template
}

func defaultCronJob(r *release.Release, c *batchv1.CronJob) {
	c.Spec.ConcurrencyPolicy = cmp.Or(c.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
	kinds.DefaultPointer(&c.Spec.Suspend, false)
	kinds.DefaultPointer(&c.Spec.SuccessfulJobsHistoryLimit, 3)
	kinds.DefaultPointer(&c.Spec.FailedJobsHistoryLimit, 1)
	podspec.DefaultTemplate(r, cronJobTemplate(c))
	if policy := c.Spec.JobTemplate.Spec.PodFailurePolicy; policy != nil && r.AtLeast(34) {
		defaultFailurePolicy(policy)
	}
}

func prepareCronJob(r *kinds.Request, c, old *batchv1.CronJob) {
	if old == nil {
		c.Status = batchv1.CronJobStatus{}
	}
	podspec.PrepareTemplate(r, cronJobTemplate(c), cronJobTemplate(old))
}

func validateCronJob(r *kinds.Request, cj, old *batchv1.CronJob) field.ErrorList {
	spec := &cj.Spec
	c := jobCheck{spec: &spec.JobTemplate.Spec, path: jobTemplatePath}
	c.RequireValid(specPath.Child("schedule"), spec.Schedule, isSchedule)
	c.Add(kinds.NotNegative(specPath.Child("startingDeadlineSeconds"), spec.StartingDeadlineSeconds)...)
	if zone := spec.TimeZone; zone != nil && (old == nil || !ptr.Equal(zone, old.Spec.TimeZone)) {
		c.Invalid(specPath.Child("timeZone"), *zone, isTimeZone(*zone)...)
	}
	c.Add(kinds.OneOf(specPath.Child("concurrencyPolicy"), spec.ConcurrencyPolicy,
		batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)...)
	c.sharedRules(r, cronJobTemplate(old))
	if c.spec.Selector != nil {
		c.Invalid(c.path.Child("selector"), c.spec.Selector, "`selector` will be auto-generated")
	}
	if ptr.Deref(c.spec.ManualSelector, false) {
		c.Add(field.NotSupported(c.path.Child("manualSelector"), true, []string{"nil", "false"}))
	}
	c.Add(kinds.NotNegative(specPath.Child("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit)...)
	c.Add(kinds.NotNegative(specPath.Child("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit)...)
	if old == nil && len(cj.Name) > maxCronJobName {
		c.Invalid(field.NewPath("metadata", "name"), cj.Name, fmt.Sprintf("must be no more than %d characters", maxCronJobName))
	}
	return c.Errors
}

func isSchedule(schedule string) []string {
	var faults []string
	hasZone := strings.Contains(schedule, "TZ")
	// The parser panics on a zone that nothing follows.
	if !hasZone || strings.Contains(schedule, " ") {
		if _, err := cron.ParseStandard(schedule); err != nil {
			faults = append(faults, err.Error())
		}
	}
	if hasZone {
		faults = append(faults, "cannot use TZ or CRON_TZ in schedule, use timeZone field instead")
	}
	return faults
}

func isTimeZone(zone string) []string {
	switch {
	case zone == "":
		return []string{"timeZone must be nil or non-empty string"}
	case strings.EqualFold(zone, "Local"):
		return []string{"timeZone must be an explicit time zone as defined in https://www.iana.org/time-zones"}
	}
	// A zone's name is also a file's path, of which there are many spellings.
	oddPath := slices.ContainsFunc(strings.Split(zone, "/"), func(part string) bool { return part == "" || part[0] == '.' })
	if _, err := time.LoadLocation(zone); oddPath || err != nil {
		return []string{"unknown time zone " + zone}
	}
	return nil
}

func warnCronJob(r *kinds.Request, c, old *batchv1.CronJob) []string {
	switch {
	case old == nil:
		return append(podspec.NameWarnings(c.Name), jobSpecWarnings(r, &c.Spec.JobTemplate.Spec, jobTemplatePath)...)
	case c.Generation != old.Generation:
		return jobSpecWarnings(r, &c.Spec.JobTemplate.Spec, jobTemplatePath)
	}
	return nil
}
