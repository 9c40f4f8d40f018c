package check

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// WriteText writes the report for people.
func (r *Report) WriteText(w io.Writer) error {
	var out strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&out, "%-9s %s [%s]\n          %s\n          Fix: %s\n\n",
			strings.ToUpper(string(f.Severity)), oneLine(f.String()), f.Rule, oneLine(f.Message), oneLine(f.Fix))
	}
	for _, gap := range r.Unchecked {
		fmt.Fprintf(&out, "UNCHECKED %s\n          %s\n\n", oneLine(gap.String()), oneLine(gap.Reason))
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&out, "Note: %s\n", oneLine(note))
	}
	verdict := map[int]string{
		StatusClear: "Nothing blocks %s.", StatusBlocked: "Not ready for %s.", StatusIncomplete: "The check for %s is incomplete.",
	}[r.Status()]
	blocking := len(r.Blocking())
	fmt.Fprintf(&out, verdict+" Objects: %d, blocking: %d, warnings: %d, unchecked: %d.\n",
		r.Target, r.Objects, blocking, len(r.Findings)-blocking, len(r.Unchecked))
	_, err := io.WriteString(w, out.String())
	return err
}

// oneLine keeps text from a file or a cluster from steering the terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// WriteJSON writes the report for scripts. Its lists are never null.
func (r *Report) WriteJSON(w io.Writer) error {
	whole := *r
	whole.Findings, whole.Unchecked = append([]Finding{}, r.Findings...), append([]Gap{}, r.Unchecked...)
	return writeIndented(w, whole)
}

func writeIndented(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
