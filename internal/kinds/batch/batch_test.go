package batch

import (
	"slices"
	"strings"
	"testing"
)

func TestParseIndexes(t *testing.T) {
	got, err := parseIndexes("0,2-4,8", 9)
	if want := (indexes{{0, 0}, {2, 4}, {8, 8}}); err != nil || !slices.Equal(got, want) || got.count() != 5 {
		t.Errorf("got %v (%d indexes) and %v, want %v", got, got.count(), err, want)
	}
	for text, fault := range map[string]string{
		"9": "too large", "1-1": "non-increasing", "2,1": "non-increasing", "1,": "cannot convert", "-1": "cannot convert", "1-2-3": "two parts",
	} {
		if _, err := parseIndexes(text, 9); err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("%q: got %v, want %q", text, err, fault)
		}
	}
}

func TestAScheduleThatIsOnlyAZoneIsRefused(t *testing.T) {
	for _, schedule := range []string{"TZ=UTC", "CRON_TZ="} {
		if len(isSchedule(schedule)) == 0 {
			t.Errorf("%q is accepted", schedule)
		}
	}
}
