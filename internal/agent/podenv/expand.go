// Package podenv computes what a container is told about the world: its variables, its host name, and the
// contents of /etc/hosts and /etc/resolv.conf.
package podenv

import (
	"fmt"
	"strings"
)

// maxBytes is the most that Linux passes to a program. Without it, forty variables that each repeat the one before
// twice would fill any memory.
const maxBytes = 6 << 20

var errTooLarge = fmt.Errorf("the container's variables or command come to more than %d MiB, which no program can be given: put large values in a volume", maxBytes>>20)

// Expand replaces each $(NAME) that lookup knows. An unknown reference stays as it is, and $$ stands for one $.
func Expand(text string, lookup func(name string) (string, bool)) (string, error) {
	var out strings.Builder
	unclosed := len(text) - 1 - strings.LastIndexByte(text, ')') // how much of the end has no ")"
	for out.Len() <= maxBytes {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		switch {
		case strings.HasPrefix(after, "$"):
			out.WriteByte('$')
			text = after[1:]
		case strings.HasPrefix(after, "(") && len(after) > unclosed:
			name, rest, _ := strings.Cut(after[1:], ")")
			value, known := lookup(name)
			if !known {
				value = "$(" + name + ")"
			}
			out.WriteString(value)
			text = rest
		default:
			out.WriteByte('$')
			text = after
		}
	}
	return "", errTooLarge
}

// ExpandAll expands the references in each word of a command.
func ExpandAll(words []string, lookup func(name string) (string, bool)) (expanded []string, err error) {
	size := 0
	for _, word := range words {
		word, err := Expand(word, lookup)
		if size += len(word); err != nil || size > maxBytes {
			return nil, errTooLarge
		}
		expanded = append(expanded, word)
	}
	return expanded, nil
}
