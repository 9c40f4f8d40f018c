package heap

import "testing"

func TestRoomForGarbage(t *testing.T) {
	for _, test := range []struct {
		megabytes uint64
		bursting  bool
		want      int
	}{{0, false, 100}, {0, true, 1200}, {12, false, 100}, {12, true, 400}, {100, true, 100}, {320, false, 80}, {3000, true, 50}} {
		if got := percentFor(test.megabytes<<20, test.bursting); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}
