package main

import (
	"fmt"
	"os"
	"strings"
)

// showLimits prints the container's CPU quota and memory limit as it sees them, on either version of cgroups.
func showLimits() error {
	firstWord := func(files ...string) string {
		for _, file := range files {
			if content, err := os.ReadFile("/sys/fs/cgroup/" + file); err == nil {
				return strings.Fields(string(content))[0]
			}
		}
		return "unknown"
	}
	_, err := fmt.Println("quota", firstWord("cpu.max", "cpu/cpu.cfs_quota_us"), "memory", firstWord("memory.max", "memory/memory.limit_in_bytes"))
	return err
}
