// Package codec reads and writes the encodings of API objects, and keeps hostile input within bounds.
package codec

import (
	"bytes"
	"cmp"
	"fmt"

	yamlnodes "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

const (
	// MaxBodyBytes is the largest request body, as in Kubernetes.
	MaxBodyBytes = 3 << 20
	// MaxDepth is the deepest nesting of JSON or YAML. Field management takes time quadratic in it.
	MaxDepth = 1000
	// maxExpandedBytes bounds what the aliases of a YAML document may grow to, and maxGrowth so bounds a file of many.
	maxExpandedBytes = 4 * MaxBodyBytes
	maxGrowth        = 256
)

var errTooDeep = fmt.Errorf("exceeded max depth of %d levels", MaxDepth)

// CheckDepth refuses JSON that nests deeper than MaxDepth.
func CheckDepth(data []byte) error {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > MaxDepth {
				return errTooDeep
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}

// YAMLToJSON converts one YAML document. If strict is set, repeated keys are returned as a complaint.
func YAMLToJSON(data []byte, strict bool) (converted []byte, complaint, err error) {
	if err := checkAliasesIn(data); err != nil {
		return nil, nil, err
	}
	if strict {
		converted, complaint = yaml.YAMLToJSONStrict(data)
	}
	if !strict || complaint != nil {
		if converted, err = yaml.YAMLToJSON(data); err != nil {
			return nil, nil, err
		}
	}
	return converted, complaint, CheckDepth(converted)
}

func checkAliasesIn(data []byte) error {
	if !bytes.ContainsRune(data, '&') || !bytes.ContainsRune(data, '*') {
		return nil
	}
	var document yamlnodes.Node
	if err := yamlnodes.Unmarshal(data, &document); err != nil {
		return err
	}
	return CheckAliases(&document, len(data))
}

// CheckAliases counts the bytes that a document of some size expands to. The YAML library counts only nodes, so one
// long string can still be repeated without end.
func CheckAliases(document *yamlnodes.Node, size int) error {
	if limit := min(maxExpandedBytes, maxGrowth*size); expandedSize(document, map[*yamlnodes.Node]int{}) > limit {
		return fmt.Errorf("yaml: document contains excessive aliasing: it expands to more than %d bytes", limit)
	}
	return nil
}

func expandedSize(node *yamlnodes.Node, anchors map[*yamlnodes.Node]int) int {
	if node.Kind == yamlnodes.AliasNode {
		// An anchor ends before its aliases, unless it contains one and so has no end.
		return cmp.Or(anchors[node.Alias], maxExpandedBytes+1)
	}
	size := len(node.Value) + 4
	for _, child := range node.Content {
		if size += expandedSize(child, anchors); size > maxExpandedBytes {
			break
		}
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}
