package job

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// indexes is a set of completion indexes, as ascending runs that do not touch.
type indexes []run

type run struct{ first, last int }

// parseIndexes reads a list such as "1,3-5". It skips what is malformed, out of order or not below limit.
func parseIndexes(text string, limit int) indexes {
	var set indexes
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		last = min(last, limit-1)
		switch n := len(set); {
		case firstErr != nil || lastErr != nil || first > last || n > 0 && first <= set[n-1].last:
		case n > 0 && first == set[n-1].last+1:
			set[n-1].last = last
		default:
			set = append(set, run{first, last})
		}
	}
	return set
}

// find returns the position of the run that has an index, or else of the first after it.
func (s indexes) find(index int) (int, bool) {
	i, _ := slices.BinarySearchFunc(s, index, func(r run, index int) int { return cmp.Compare(r.last, index) })
	return i, i < len(s) && s[i].first <= index
}

func (s indexes) has(index int) bool {
	_, found := s.find(index)
	return found
}

func (s *indexes) add(index int) {
	i, found := s.find(index)
	if found {
		return
	}
	from, to, merged := i, i, run{index, index}
	if i > 0 && (*s)[i-1].last == index-1 {
		from, merged.first = i-1, (*s)[i-1].first
	}
	if i < len(*s) && (*s)[i].first == index+1 {
		to, merged.last = i+1, (*s)[i].last
	}
	*s = slices.Replace(*s, from, to, merged)
}

func (s indexes) count() (total int) {
	for _, r := range s {
		total += r.last - r.first + 1
	}
	return total
}

// overlap counts the indexes that both sets have.
func (s indexes) overlap(other indexes) (total int) {
	for _, r := range s {
		for i, _ := other.find(r.first); i < len(other) && other[i].first <= r.last; i++ {
			total += min(r.last, other[i].last) - max(r.first, other[i].first) + 1
		}
	}
	return total
}

func (s indexes) String() string {
	parts := make([]string, len(s))
	for i, r := range s {
		switch r.last - r.first {
		case 0:
			parts[i] = strconv.Itoa(r.first)
		case 1:
			parts[i] = fmt.Sprintf("%d,%d", r.first, r.last)
		default:
			parts[i] = fmt.Sprintf("%d-%d", r.first, r.last)
		}
	}
	return strings.Join(parts, ",")
}
