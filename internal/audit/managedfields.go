package audit

import (
	"bytes"
	"encoding/json"
)

// withoutManagedFields takes the JSON of an object, a list or a table.
func withoutManagedFields(data []byte) []byte {
	if !bytes.Contains(data, []byte(`"managedFields"`)) {
		return data
	}
	var document map[string]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil {
		return data // a JSON patch, which is an array
	}
	dropManagedFields(document)
	items, _ := document["items"].([]any)
	for _, item := range items {
		dropManagedFields(item)
	}
	rows, _ := document["rows"].([]any)
	for _, row := range rows {
		dropManagedFields(member(row, "object"))
	}
	data, _ = json.Marshal(document) // it came from JSON
	return data
}

func dropManagedFields(obj any) { delete(member(obj, "metadata"), "managedFields") }

func member(obj any, name string) map[string]any {
	parent, _ := obj.(map[string]any)
	child, _ := parent[name].(map[string]any)
	return child
}
