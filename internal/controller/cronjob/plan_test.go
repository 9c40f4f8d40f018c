package cronjob

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSlots(t *testing.T) {
	at := func(text string) time.Time {
		parsed, _ := time.Parse("2006-01-02 15:04:05", text) // "" is the zero time
		return parsed
	}
	for _, test := range []struct {
		schedule, zone string
		deadline       *int64
		created, now   string
		slot, next     string
		warning        string
	}{
		{"0 * * * *", "UTC", nil, "2025-01-01 10:00:00", "2025-01-01 10:59:59", "", "2025-01-01 11:00:00", ""},
		{"0 * * * *", "UTC", nil, "2025-01-01 10:00:00", "2025-01-01 13:00:00", "2025-01-01 13:00:00", "2025-01-01 14:00:00", ""},
		{"0 * * * *", "UTC", new(int64(60)), "2025-01-01 10:00:00", "2025-01-01 13:01:00", "2025-01-01 13:00:00", "2025-01-01 14:00:00", ""},
		{"0 * * * *", "UTC", new(int64(60)), "2025-01-01 10:00:00", "2025-01-01 13:01:01", "", "2025-01-01 14:00:00", ""},
		{"* 9 * * 1", "UTC", nil, "2000-01-01 00:00:00", "2025-01-01 13:00:00", "2024-12-30 09:59:00", "2025-01-06 09:00:00", "TooManyMissedTimes"},
		{"@every 1h", "UTC", nil, "2024-01-01 10:17:00", "2025-01-01 13:00:00", "2025-01-01 12:17:00", "2025-01-01 13:17:00", "TooManyMissedTimes"},
		// Summer time begins between the two.
		{"0 9 * * *", "Europe/Berlin", nil, "2025-03-29 00:00:00", "2025-03-29 12:00:00", "2025-03-29 08:00:00", "2025-03-30 07:00:00", ""},
		{"0 0 30 2 *", "UTC", nil, "2025-01-01 10:00:00", "2025-06-01 10:00:00", "", "", "InvalidSchedule"},
		{"0 * * * *", "Mars/Olympus", nil, "2025-01-01 10:00:00", "2025-06-01 10:00:00", "", "", "UnknownTimeZone"},
	} {
		next := decide(&batchv1.CronJob{
			ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(at(test.created))},
			Spec:       batchv1.CronJobSpec{Schedule: test.schedule, TimeZone: &test.zone, StartingDeadlineSeconds: test.deadline},
		}, nil, at(test.now))
		var warning string
		for _, note := range next.notes {
			warning += note.reason
		}
		if !next.slot.Equal(at(test.slot)) || !next.wakeAt.Equal(at(test.next)) || warning != test.warning || (next.create == nil) != (test.slot == "") {
			t.Errorf("%+v: got slot %v, next %v, warning %q", test, next.slot, next.wakeAt, warning)
		}
	}
}

func TestAJobThatTheStatusMissedIsNotCreatedAgain(t *testing.T) {
	now := time.Date(2025, 1, 1, 10, 0, 30, 0, time.UTC)
	cronJob := &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-time.Minute))},
		Spec:       batchv1.CronJobSpec{Schedule: "* * * * *", ConcurrencyPolicy: batchv1.ReplaceConcurrent},
	}
	next := decide(cronJob, []*batchv1.Job{decide(cronJob, nil, now).create}, now)
	if next.create != nil || len(next.replace)+len(next.notes) > 0 || len(next.status.Active) != 1 || next.status.LastScheduleTime == nil {
		t.Errorf("got %+v, want only the Job recorded", next)
	}
}
