// Package podenv computes what a container is told about the world: its variables, its host name, and the
// contents of /etc/hosts and /etc/resolv.conf.
package podenv

import "strings"

// Expand replaces each $(NAME) that lookup knows. An unknown reference stays as it is, and $$ stands for one $.
func Expand(text string, lookup func(name string) (string, bool)) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		reference, rest, closed := strings.Cut(after, ")")
		switch {
		case strings.HasPrefix(after, "$"):
			out.WriteByte('$')
			text = after[1:]
		case strings.HasPrefix(after, "(") && closed:
			value, known := lookup(reference[1:])
			if !known {
				value = "$" + reference + ")"
			}
			out.WriteString(value)
			text = rest
		default:
			out.WriteByte('$')
			text = after
		}
	}
}
