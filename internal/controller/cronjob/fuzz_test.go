package cronjob

import (
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
)

// The clock may have jumped by decades either way since the last run.
func FuzzSlotsAfterAClockJump(f *testing.F) {
	f.Add("*/5 * * * *", int32(1<<30))
	f.Add("30 2 29 2 *", int32(-1<<30))
	f.Add("@every 90s", int32(86400))
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string, jump int32) {
		if strings.Contains(text, "TZ") { // the API refuses it
			return
		}
		schedule, err := cron.ParseStandard(text)
		if err != nil {
			return
		}
		since := time.Date(2026, 3, 28, 12, 0, 0, 0, zone)
		now := since.Add(time.Duration(jump) * time.Second)
		last, count, next := slots(schedule, since, time.Time{}, now)
		if (count == 0) != last.IsZero() || count > 0 && (last.After(now) || !last.After(since) || !schedule.Next(last).Equal(next)) || !next.IsZero() && !next.After(now) {
			t.Errorf("at %v: %d slots up to %v, and then %v", now, count, last, next)
		}
	})
}
