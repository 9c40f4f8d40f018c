package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"unicode/utf8"

	"go.yaml.in/yaml/v2"

	"github.com/pinnace-k8s/pinnace/internal/codec"
)

// plainDepth is well within what codec allows.
const plainDepth = 64

// suspects are the usual causes of a syntax error, which YAML's messages do not name.
var suspects = []struct{ text, advice string }{
	{"\n```", "remove Markdown's ``` lines"},
	{"{{", "if this is a chart's template, give the output of `helm template`"},
	{"\u00a0", "it has a no-break space: replace that with a plain one"},
	{"\n\t", "YAML is indented with spaces, not tabs"},
	{"// ", "a comment cannot begin with //"},
}

func withAdvice(err error, text []byte) error {
	text = append([]byte("\n"), text...)
	for _, suspect := range suspects {
		if bytes.Contains(text, []byte(suspect.text)) {
			return fmt.Errorf("%w (%s)", err, suspect.advice)
		}
	}
	return err
}

func (p part) parse() (content any, err error) {
	if p.text, err = p.validText(); err != nil {
		return nil, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(p.text), []byte("{")) {
		if _, err := codec.DecodeJSON(p.text, &content, false); err == nil {
			return content, nil
		}
	}
	// YAML's reader would let the second object replace the first.
	if p.countKey("apiVersion") > 1 && p.countKey("kind") > 1 {
		return nil, errors.New("this document has two objects: put a line with --- between them")
	}
	if content, ok := parsePlain(p.text); ok {
		return content, nil
	}
	data, _, err := codec.YAMLToJSON(p.text, false)
	if err != nil {
		return nil, withAdvice(p.atItsPlace(err), p.text)
	}
	_, err = codec.DecodeJSON(data, &content, false)
	return content, err
}

var lineInError = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^yaml: line (\d+):`) })

// atItsPlace makes a syntax error count lines from the top of the file.
func (p part) atItsPlace(err error) error {
	if p.line == 1 {
		return err
	}
	// YAML's messages name no line for the first one.
	if _, _, moved := codec.YAMLToJSON(append([]byte("\n"), p.text...), false); moved != nil {
		if match := lineInError().FindStringSubmatch(moved.Error()); match != nil {
			line, _ := strconv.Atoi(match[1]) // digits
			return fmt.Errorf("yaml: line %d:%s", line+p.line-2, moved.Error()[len(match[0]):])
		}
	}
	return err
}

// countKey counts a key at the top level.
func (p part) countKey(key string) int {
	count := bytes.Count(p.text, []byte("\n"+key+":"))
	if bytes.HasPrefix(p.text, []byte(key+":")) {
		count++
	}
	return count
}

// validText forgives an old encoding in comments. Elsewhere it would take a guess to know what is meant.
func (p part) validText() (text []byte, err error) {
	if utf8.Valid(p.text) {
		return p.text, nil
	}
	number := p.line
	for line := range bytes.Lines(p.text) {
		if !utf8.Valid(line) && !isComment(line) {
			return nil, fmt.Errorf("line %d is not UTF-8: save the file as UTF-8", number)
		}
		text, number = append(text, bytes.ToValidUTF8(line, []byte("?"))...), number+1
	}
	return text, nil
}

// parsePlain spares most documents the way through JSON. It gives up on all for which that way could make a difference.
func parsePlain(text []byte) (content any, ok bool) {
	mayHaveAliases := bytes.ContainsRune(text, '&') && bytes.ContainsRune(text, '*')
	if mayHaveAliases || yaml.Unmarshal(text, &content) != nil {
		return nil, false
	}
	return plainValue(content, plainDepth)
}

func plainValue(value any, depth int) (_ any, ok bool) {
	switch value := value.(type) {
	case nil, bool:
		return value, true
	case string:
		return value, utf8.ValidString(value)
	case int:
		return int64(value), true
	case []any:
		for i := range value {
			if value[i], ok = plainValue(value[i], depth-1); !ok {
				return nil, false
			}
		}
		return value, depth > 0
	case map[any]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			name, isString := key.(string)
			if fields[name], ok = plainValue(field, depth-1); !ok || !isString {
				return nil, false
			}
		}
		return fields, depth > 0
	}
	return nil, false
}
