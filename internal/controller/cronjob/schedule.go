package cronjob

import (
	"time"
	_ "time/tzdata" // time zones must work on a host that has no database of them

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
)

// manyMissed is how many missed slots earn a warning.
const manyMissed = 100

func zoneOf(spec *batchv1.CronJobSpec) (*time.Location, error) {
	if spec.TimeZone == nil {
		return time.Local, nil
	}
	return time.LoadLocation(*spec.TimeZone)
}

// slots looks at the scheduled times after since, from earliest up to now. It returns the last of them, how many there
// are (it stops counting above manyMissed), and the first after now. A time that does not exist is zero.
func slots(schedule cron.Schedule, since, earliest, now time.Time) (last time.Time, count int, next time.Time) {
	if earliest.After(since) {
		since = skipTo(schedule, since, earliest.Add(-time.Second))
	}
	for next = schedule.Next(since); !next.IsZero() && !next.After(now); next = schedule.Next(next) {
		last = next
		if count++; count > manyMissed {
			break
		}
	}
	if count <= manyMissed {
		return last, count, next
	}
	// After a long outage, search backwards from now and not through every slot.
	for window := time.Minute; ; window *= 2 {
		next = schedule.Next(skipTo(schedule, since, now.Add(-window)))
		if !next.IsZero() && !next.After(now) {
			break
		}
	}
	for ; !next.IsZero() && !next.After(now); next = schedule.Next(next) {
		last = next
	}
	return last, count, next
}

// skipTo returns a time whose next slot is the first after target. "@every" schedules keep their phase.
func skipTo(schedule cron.Schedule, since, target time.Time) time.Time {
	if every, ok := schedule.(cron.ConstantDelaySchedule); ok {
		return since.Add(target.Sub(since).Truncate(every.Delay))
	}
	return target
}
