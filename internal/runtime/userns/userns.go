// Package userns says which users this process can act as. Outside Linux, that is all of them.
package userns

import (
	"fmt"
	"math"
	"os"
	"strings"
)

// Nested reports whether the process is in a user namespace other than the machine's own, so that its root has
// power only over what was made there.
func Nested() bool { return !mapped("uid_map", math.MaxUint32-1) }

// CheckUser fails if no process can run as the user.
func CheckUser(id int64) error { return check("user", "uid_map", id) }

// CheckGroup fails if no process can have the group.
func CheckGroup(id int64) error { return check("group", "gid_map", id) }

func check(noun, table string, id int64) error {
	if mapped(table, id) {
		return nil
	}
	return fmt.Errorf("%s %d does not exist on this rootless node: use a lower id; or install newuidmap (package uidmap), "+
		"give yourself enough ids in /etc/subuid and /etc/subgid, and run `pinnace down` and `pinnace up`", noun, id)
}

func mapped(table string, id int64) bool {
	content, err := os.ReadFile("/proc/self/" + table)
	for line := range strings.Lines(string(content)) {
		var first, outside, count int64
		if _, err := fmt.Sscan(line, &first, &outside, &count); err == nil && first <= id && id < first+count {
			return true
		}
	}
	return err != nil // A kernel without user namespaces has no such table.
}
