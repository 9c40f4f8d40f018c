// Package parallel runs many writes at once, so that they share disk syncs.
package parallel

import (
	"cmp"
	"fmt"
)

const maxInFlight = 128

// Each calls write for every item, and returns the first error once all calls have returned.
func Each[T any](items []T, write func(T) error) error {
	return run(len(items), false, func(i int) error { return write(items[i]) })
}

// SlowStart calls write for 0 to count-1. It begins with one call, lets each success start four more, and starts
// none after a failure, so that a write that is bound to be refused is not tried hundreds of times.
func SlowStart(count int, write func(i int) error) error { return run(count, true, write) }

func run(count int, cautious bool, write func(int) error) error {
	if count == 1 {
		return write(0)
	}
	window := maxInFlight
	if cautious {
		window = 1
	}
	// Workers are kept for many calls, because growing a stack for the write path is costly.
	work, results := make(chan int), make(chan error, min(count, maxInFlight))
	defer close(work)
	var first error
	for next, inFlight, workers := 0, 0, 0; next < count || inFlight > 0; inFlight-- {
		for ; next < count && inFlight < window; next, inFlight = next+1, inFlight+1 {
			if workers == inFlight {
				workers++
				go serve(work, results, write)
			}
			work <- next
		}
		err := <-results
		first = cmp.Or(first, err)
		if cautious && err != nil {
			count = next
		}
		window = min(window+3, maxInFlight)
	}
	return first
}

func serve(work <-chan int, results chan<- error, write func(int) error) {
	for i := range work {
		results <- recovering(write, i)
	}
}

// recovering keeps a panic from ending the process, as the queue does for the goroutine that it started.
func recovering(write func(int) error, i int) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return write(i)
}
