package parity

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	// A server takes these from its clock, its allocators or chance.
	unstableKeys    = []string{"uid", "resourceVersion", "creationTimestamp", "managedFields", "lastTransitionTime", "lastPhaseTransitionTime"}
	allocatedPlaces = regexp.MustCompile(`([nN]odePort|clusterIPs?(\[\d\])?|controller-uid)$`)
	randomValues    = regexp.MustCompile(`^kube-api-access-\w{5}$|^[0-9a-f-]{36}$`)
)

// changed returns node with one place replaced or dropped. It leaves node as it is.
func changed(node any, path []any, value any) any {
	if len(path) == 0 {
		return node
	}
	last := len(path) == 1
	if fields, ok := node.(document); ok {
		key := path[0].(string)
		fields = maps.Clone(fields)
		switch {
		case !last:
			fields[key] = changed(fields[key], path[1:], value)
		case value == dropped:
			delete(fields, key)
		default:
			fields[key] = value
		}
		return fields
	}
	list, index := slices.Clone(node.([]any)), int(path[0].(int64))
	switch {
	case !last:
		list[index] = changed(list[index], path[1:], value)
	case value == dropped:
		list = slices.Delete(list, index, index+1)
	default:
		list[index] = value
	}
	return list
}

// setByServer lists each place in which the object that came back differs from the one that was sent.
func setByServer(sent, got document) document {
	before, after, set := document{}, document{}, document{}
	addLeaves(before, "", sent)
	addLeaves(after, "", got)
	for place := range before {
		if _, kept := after[place]; !kept {
			set[place] = dropped
		}
	}
	for place, value := range after {
		switch word, _ := value.(string); {
		case before[place] == value:
		case allocatedPlaces.MatchString(place) && word != "None":
			set[place] = "<allocated>"
		case randomValues.MatchString(word):
			set[place] = "<random>"
		default:
			set[place] = value
		}
	}
	return set
}

func addLeaves(leaves document, place string, node any) {
	count := len(leaves)
	switch node := node.(type) {
	case document:
		for key, child := range node {
			if child != nil && !slices.Contains(unstableKeys, key) {
				addLeaves(leaves, place+"."+key, child)
			}
		}
	case []any:
		for i, child := range node {
			addLeaves(leaves, fmt.Sprintf("%s[%d]", place, i), child)
		}
	default:
		leaves[place] = node
		return
	}
	if len(leaves) == count && !strings.HasSuffix(place, ".metadata") && !strings.HasSuffix(place, ".status") {
		leaves[place] = "<empty>"
	}
}
