package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// part is the text of one document.
type part struct {
	text     []byte
	file     string
	line     int
	inFolder bool
}

func split(data []byte, file string, inFolder bool) []part {
	parts := splitJSON(data)
	if parts == nil {
		parts = splitYAML(withoutHelmReport(data))
	}
	for i := range parts {
		parts[i].file, parts[i].inFolder = file, inFolder
	}
	return parts
}

// withoutHelmReport blanks what `helm install --dry-run` and `helm get all` print around the manifests.
func withoutHelmReport(data []byte) []byte {
	manifest := bytes.Index(data, []byte("\nMANIFEST:\n"))
	if manifest < 0 || !bytes.Contains(data[:manifest], []byte("\nREVISION: ")) {
		return data
	}
	start := manifest
	if hooks := bytes.Index(data[:manifest], []byte("\nHOOKS:\n")); hooks >= 0 {
		start = hooks
	}
	body, _, _ := bytes.Cut(data[start:], []byte("\nNOTES:\n"))
	body = bytes.Replace(bytes.Replace(body, []byte("\nHOOKS:\n"), []byte("\n\n"), 1), []byte("\nMANIFEST:\n"), []byte("\n\n"), 1)
	return append(bytes.Repeat([]byte("\n"), bytes.Count(data[:start], []byte("\n"))), body...)
}

// isPreamble says whether a line may come before a document. Helm prints the last two for a chart from a registry.
func isPreamble(line []byte) bool {
	text := bytes.TrimSpace(line)
	return len(text) == 0 || text[0] == '#' || line[0] == '%' ||
		bytes.HasPrefix(line, []byte("Pulled: ")) || bytes.HasPrefix(line, []byte("Digest: sha256:"))
}

func splitYAML(data []byte) []part {
	parts, number := []part{{line: 1}}, 0
	for line := range bytes.Lines(data) {
		number++
		line = bytes.TrimPrefix(line, []byte("\uFEFF")) // left where files were joined
		if rest, ok := cutMarker(line); ok {
			parts, line = append(parts, part{line: number}), rest
		}
		last := &parts[len(parts)-1]
		if len(last.text) == 0 && isPreamble(line) {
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
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return nil
	}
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
