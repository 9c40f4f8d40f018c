package why

import (
	"fmt"
	"math"
	"path"
	"strings"
	"unicode"
)

// String is the explanation in plain words. It ends with what would fix it.
func (e *Explanation) String() string {
	var out strings.Builder
	e.write(&out, "")
	if e.Timeline != nil {
		e.Timeline.write(&out)
	}
	writeList(&out, "This could not be read, and may hide the cause:", e.Unread)
	writeList(&out, "To fix it:", e.Fixes)
	return printable(out.String())
}

func writeList(out *strings.Builder, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(out, "\n%s\n  - %s\n", title, strings.Join(items, "\n  - "))
	}
}

func (f *Finding) write(out *strings.Builder, indent string) {
	name := f.Name
	if indent == "" {
		name = path.Join(f.Namespace, f.Name)
	}
	fmt.Fprintf(out, "%s%s %s %s.", indent, f.Kind, name, f.State)
	if len(f.Alike) > 0 {
		fmt.Fprintf(out, " The same goes for %s.", some(f.Alike))
	}
	out.WriteString("\n")
	for _, cause := range f.Causes {
		fmt.Fprintf(out, "%s  %s\n", indent, cause.Message)
		for line := range strings.Lines(strings.Join(cause.Details, "\n")) {
			fmt.Fprintf(out, "%s    %s\n", indent, strings.TrimSpace(line))
		}
	}
	for _, next := range f.WaitsFor {
		next.write(out, indent+"  ")
	}
}

func (t *Timeline) write(out *strings.Builder) {
	const width = 30
	var total, before float64
	labelWidth := 0
	for _, span := range t.Spans {
		total, labelWidth = total+span.Seconds, max(labelWidth, len(span.What))
	}
	fmt.Fprintf(out, "\nThe start of the pod %s (~ marks a time that is known only to a second):\n", t.Pod)
	column := func(seconds float64) int { return int(math.Round(width * seconds / max(total, 1e-9))) }
	for _, span := range t.Spans {
		from, to := column(before), column(before+span.Seconds)
		before += span.Seconds
		duration := fmt.Sprintf("%.3f s", span.Seconds)
		if span.Rough {
			duration = fmt.Sprintf("~%.0f s", span.Seconds)
		}
		bar := strings.Repeat(" ", from) + strings.Repeat("#", to-from) + strings.Repeat(" ", width-to)
		fmt.Fprintf(out, "  %-*s  |%s|  %s\n", labelWidth, span.What, bar, duration)
	}
	if t.Unfinished {
		fmt.Fprintf(out, "  It is still not ready, after steps that took %.1f s.\n", total)
	} else {
		fmt.Fprintf(out, "  In all: %.1f s.\n", total)
	}
}

// printable keeps a container's log from sending commands to the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, text)
}
