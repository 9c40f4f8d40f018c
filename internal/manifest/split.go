package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

func split(data []byte) []part {
	if parts := splitJSON(data); parts != nil {
		return parts
	}
	parts, number := []part{{line: 1}}, 0
	for line := range bytes.Lines(data) {
		number++
		line = bytes.TrimPrefix(line, []byte("\uFEFF")) // left where files were joined
		if rest, ok := cutMarker(line); ok {
			parts, line = append(parts, part{line: number}), rest
		}
		last := &parts[len(parts)-1]
		if len(last.text) == 0 && (len(bytes.TrimSpace(line)) == 0 || line[0] == '#' || line[0] == '%') {
			last.line = number + 1
			continue
		}
		last.text = append(last.text, line...)
	}
	return parts
}

// cutMarker returns what follows "---" or "..." on a line that separates documents.
func cutMarker(line []byte) (rest []byte, found bool) {
	if !bytes.HasPrefix(line, []byte("---")) && !bytes.HasPrefix(line, []byte("...")) {
		return nil, false
	}
	rest = line[3:]
	return bytes.TrimLeft(rest, " \t"), len(rest) == 0 || bytes.ContainsAny(rest[:1], " \t\n")
}

// splitJSON returns nil unless the data is a row of JSON objects.
func splitJSON(data []byte) []part {
	var parts []part
	decoder := json.NewDecoder(bytes.NewReader(data))
	for line, counted := 1, 0; ; {
		var text json.RawMessage
		if err := decoder.Decode(&text); errors.Is(err, io.EOF) {
			return parts
		} else if err != nil || text[0] != '{' {
			return nil
		}
		start := int(decoder.InputOffset()) - len(text)
		line, counted = line+bytes.Count(data[counted:start], []byte("\n")), start
		parts = append(parts, part{text: text, line: line})
	}
}
