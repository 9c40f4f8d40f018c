package job

import (
	"slices"
	"testing"
)

func FuzzIndexes(f *testing.F) {
	f.Add("0,1,3-5,+7,4,9-9223372036854775807", uint16(20))
	f.Fuzz(func(t *testing.T, text string, limit uint16) {
		set := parseIndexes(text, int(limit))
		if again := parseIndexes(set.String(), int(limit)); !slices.Equal(again, set) || set.count() > int(limit) || set.overlap(set) != set.count() {
			t.Errorf("%v came back as %v", set, again)
		}
	})
}
