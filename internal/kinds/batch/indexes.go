package batch

import (
	"fmt"
	"strconv"
	"strings"
)

// span is an inclusive range of a job's completion indexes.
type span struct{ first, last int }

// indexes are spans in ascending order.
type indexes []span

// parseIndexes reads text such as "1,3-5", in which every index must be below limit.
func parseIndexes(text string, limit int32) (indexes, error) {
	if text == "" {
		return nil, nil
	}
	var parsed indexes
	previous := -1
	for fragment := range strings.SplitSeq(text, ",") {
		ends := strings.Split(fragment, "-")
		if len(ends) > 2 {
			return nil, fmt.Errorf("the fragment %q violates the requirement that an index interval can have at most two parts separated by '-'", fragment)
		}
		first := 0
		for i, end := range ends {
			index, err := strconv.Atoi(end)
			switch {
			case err != nil:
				return nil, fmt.Errorf("cannot convert string to integer for index: %q", end)
			case index >= int(limit):
				return nil, fmt.Errorf("too large index: %q", end)
			case index <= previous:
				return nil, fmt.Errorf("non-increasing order, previous: %d, current: %d", previous, index)
			case i == 0:
				first = index
			}
			previous = index
		}
		parsed = append(parsed, span{first, previous})
	}
	return parsed, nil
}

func (x indexes) count() int {
	total := 0
	for _, s := range x {
		total += s.last - s.first + 1
	}
	return total
}

// firstShared finds the lowest index that is in both.
func (x indexes) firstShared(y indexes) (int, bool) {
	for len(x) > 0 && len(y) > 0 {
		switch {
		case x[0].last < y[0].first:
			x = x[1:]
		case y[0].last < x[0].first:
			y = y[1:]
		default:
			return max(x[0].first, y[0].first), true
		}
	}
	return 0, false
}
