package kinds

import "iter"

// Repeats yields each value that has occurred before, with its index.
func Repeats[T comparable](values []T) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		seen := make(map[T]bool, len(values))
		for i, value := range values {
			if seen[value] && !yield(i, value) {
				return
			}
			seen[value] = true
		}
	}
}
