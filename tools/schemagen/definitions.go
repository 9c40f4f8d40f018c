package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"path"
	"slices"
	"strings"
)

const refPrefix = "#/components/schemas/"

// schema is an OpenAPI v3 schema.
type schema struct {
	Description   string              `json:"description,omitempty"`
	Type          string              `json:"type,omitempty"`
	Format        string              `json:"format,omitempty"`
	Default       json.RawMessage     `json:"default,omitempty"`
	Enum          []string            `json:"enum,omitempty"`
	Ref           string              `json:"$ref,omitempty"`
	AllOf         []*schema           `json:"allOf,omitempty"`
	OneOf         []*schema           `json:"oneOf,omitempty"`
	Required      []string            `json:"required,omitempty"`
	Items         *schema             `json:"items,omitempty"`
	Properties    map[string]*schema  `json:"properties,omitempty"`
	Values        *schema             `json:"additionalProperties,omitempty"`
	Kinds         []map[string]string `json:"x-kubernetes-group-version-kind,omitempty"`
	ListMapKeys   []string            `json:"x-kubernetes-list-map-keys,omitempty"`
	ListType      string              `json:"x-kubernetes-list-type,omitempty"`
	MapType       string              `json:"x-kubernetes-map-type,omitempty"`
	PatchMergeKey string              `json:"x-kubernetes-patch-merge-key,omitempty"`
	PatchStrategy string              `json:"x-kubernetes-patch-strategy,omitempty"`
	Unions        []union             `json:"x-kubernetes-unions,omitempty"`
}

type union struct {
	Discriminator string            `json:"discriminator,omitempty"`
	Fields        map[string]string `json:"fields-to-discriminateBy"`
}

// selfEncoded gives the schemas of the structs that write their own JSON.
var selfEncoded = map[string]schema{
	"Duration":                     {Type: "string"},
	"FieldsV1":                     {Type: "object"},
	"IntOrString":                  {Format: "int-or-string", OneOf: []*schema{{Type: "integer"}, {Type: "string"}}},
	"JSON":                         {},
	"JSONSchemaPropsOrArray":       {},
	"JSONSchemaPropsOrBool":        {},
	"JSONSchemaPropsOrStringArray": {},
	"MicroTime":                    {Type: "string", Format: "date-time"},
	"Quantity":                     {OneOf: []*schema{{Type: "string"}, {Type: "number"}}},
	"RawExtension":                 {Type: "object"},
	"Time":                         {Type: "string", Format: "date-time"},
}

var basicTypes = map[string]schema{
	"string":  {Type: "string", Default: json.RawMessage(`""`)},
	"bool":    {Type: "boolean", Default: json.RawMessage(`false`)},
	"int32":   {Type: "integer", Format: "int32", Default: json.RawMessage(`0`)},
	"int64":   {Type: "integer", Format: "int64", Default: json.RawMessage(`0`)},
	"float64": {Type: "number", Format: "double", Default: json.RawMessage(`0`)},
	"[]byte":  {Type: "string", Format: "byte"},
}

type definitions map[string]*schema

// define describes the kinds, the types of the protocol, and all that they refer to.
func define(kinds []*namedType, s *source) definitions {
	d := definitions{}
	meta := s.load(metaPackage).types
	for i, kind := range kinds {
		group, _ := kind.pkg.constant("GroupName")
		members := []*namedType{kind}
		if i == 0 || kinds[i-1].pkg != kind.pkg {
			members = append(members, meta["DeleteOptions"], meta["WatchEvent"]) // every group version has these
		}
		for _, t := range members {
			d.add(t).Kinds = append(d.add(t).Kinds, map[string]string{"group": group, "version": path.Base(kind.pkg.path), "kind": t.name})
		}
	}
	for _, name := range []string{"APIGroup", "APIGroupList", "APIResourceList", "APIVersions", "Status"} {
		d.add(meta[name]).Kinds = []map[string]string{{"group": "", "version": "v1", "kind": name}}
	}
	for _, name := range []string{"CreateOptions", "ListOptions", "Patch", "PatchOptions", "UpdateOptions"} {
		d.add(meta[name])
	}
	d.add(s.load("k8s.io/apimachinery/pkg/version").types["Info"])
	return d
}

func (d definitions) add(t *namedType) *schema {
	if known := d[t.definitionName()]; known != nil {
		return known
	}
	s, isSelfEncoded := selfEncoded[t.name]
	s.Description = t.comment.description()
	d[t.definitionName()] = &s
	if isSelfEncoded {
		return &s
	}
	s.Type, s.MapType, s.Properties = "object", t.comment.value("structType"), map[string]*schema{}
	members := t.members()
	for _, m := range members {
		s.Properties[m.name] = d.property(m)
		if m.comment.has("required") || !m.omitEmpty && !m.comment.has("optional") {
			s.Required = append(s.Required, m.name)
		}
	}
	if t.comment.has("union") {
		s.Unions = []union{unionOf(members)}
	}
	return &s
}

func unionOf(members []member) union {
	u := union{Fields: map[string]string{}}
	for _, m := range members {
		if m.comment.has("unionDiscriminator") {
			u.Discriminator = m.name
		} else {
			u.Fields[m.name] = m.goName
		}
	}
	return u
}

func (d definitions) property(m member) *schema {
	t := m.resolve()
	s := d.value(t)
	if m.omitEmpty && t.basic != "" {
		s.Default = nil
	}
	if given := m.comment.value("default"); given != "" {
		s.Default = literal(given, m.owner.pkg)
	}
	s.Description = m.comment.description()
	if s.Enum != nil {
		s.Description += describeEnum(enumValues(t))
	}
	s.ListType, s.ListMapKeys = m.comment.value("listType"), m.comment.values("listMapKey")
	s.MapType = cmp.Or(m.comment.value("mapType"), m.comment.value("structType"))
	s.PatchMergeKey, s.PatchStrategy = m.comment.value("patchMergeKey"), m.comment.value("patchStrategy")
	return wrapRef(s)
}

// value describes a type. Its default is what Go's zero value gives.
func (d definitions) value(t *goType) *schema {
	var s schema
	switch {
	case t.list != nil:
		s = schema{Type: "array", Items: wrapRef(d.value(t.list))}
	case t.set != nil:
		s = schema{Type: "object", Values: wrapRef(d.value(t.set))}
	case t.basic != "":
		var known bool
		if s, known = basicTypes[t.basic]; !known {
			log.Fatalf("no OpenAPI type for %s", t.basic)
		}
		for _, c := range enumValues(t) {
			s.Enum = append(s.Enum, c.value)
		}
	default:
		d.add(t.named)
		s.Ref = refPrefix + t.named.definitionName()
		if _, isSelfEncoded := selfEncoded[t.named.name]; !isSelfEncoded {
			s.Default = json.RawMessage(`{}`)
		}
	}
	if t.pointer {
		s.Default = nil
	}
	return &s
}

// wrapRef moves a reference into allOf where it has siblings, which OpenAPI v3 would ignore.
func wrapRef(s *schema) *schema {
	if s.Ref != "" && (s.Description != "" || s.Default != nil || s.ListType != "" || s.MapType != "") {
		s.AllOf, s.Ref = []*schema{{Ref: s.Ref}}, ""
	}
	return s
}

// literal reads the value of a +default marker: JSON, or ref(Constant).
func literal(text string, p *goPackage) json.RawMessage {
	name, isRef := strings.CutPrefix(text, "ref(")
	if !isRef {
		return json.RawMessage(text)
	}
	value, found := p.constant(strings.TrimSuffix(name, ")"))
	if !found {
		log.Fatalf("%s has no constant for %s", p.path, text)
	}
	return fmt.Appendf(nil, "%q", value)
}

func enumValues(t *goType) []constant {
	// Kubernetes publishes no enum for a rule's scope, whatever its marker says.
	if t.named == nil || !t.named.comment.has("enum") || t.named.name == "ScopeType" {
		return nil
	}
	var values []constant
	for _, c := range t.named.pkg.constants {
		if c.typeName == t.named.name {
			values = append(values, c)
		}
	}
	slices.SortStableFunc(values, func(a, b constant) int { return cmp.Compare(a.value, b.value) })
	return slices.CompactFunc(values, func(a, b constant) bool { return a.value == b.value })
}

func describeEnum(values []constant) string {
	text := "\n\nPossible enum values:"
	for _, c := range values {
		meaning := strings.Join(strings.Fields(strings.TrimPrefix(strings.TrimSpace(c.comment), c.name)), " ")
		text += strings.TrimRight(fmt.Sprintf("\n - `%q` %s", c.value, meaning), " ")
	}
	return text
}
