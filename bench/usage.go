package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// megabytes is the proportional set size of the subject's processes, in units of a million bytes.
func (s subject) megabytes() (float64, error) {
	kibibytes, err := s.sum("smaps_rollup", "\nPss:")
	return kibibytes * 1024 / 1e6, err
}

// peakMegabytes adds up the largest resident set that each process has had.
func (s subject) peakMegabytes() (float64, error) {
	kibibytes, err := s.sum("status", "\nVmHWM:")
	return kibibytes * 1024 / 1e6, err
}

func (s subject) cpuSeconds() (float64, error) {
	nanoseconds, err := s.sum("task/*/schedstat", "")
	return nanoseconds / 1e9, err
}

func (s subject) bytesWritten() (float64, error) { return s.sum("io", "\nwrite_bytes:") }

// sum adds up the number that follows a label in each process's files under /proc.
func (s subject) sum(pattern, label string) (total float64, err error) {
	for _, pid := range s.pids {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/%s", pid, pattern)) // the pattern is valid
		if len(files) == 0 {
			return 0, fmt.Errorf("process %d has no %s: it has ended, or this is not Linux", pid, pattern)
		}
		for _, file := range files {
			content, err := os.ReadFile(file)
			if err != nil {
				return 0, err
			}
			_, rest, _ := strings.Cut(string(content), label)
			var value float64
			if _, err := fmt.Sscan(rest, &value); err != nil {
				return 0, fmt.Errorf("%s: %w", file, err)
			}
			total += value
		}
	}
	return total, nil
}
