package check

import (
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

type fields = map[string]any

// WriteSARIF writes the report in SARIF 2.1.0. What is unchecked makes the invocation unsuccessful.
func (r *Report) WriteSARIF(w io.Writer) error {
	var used []Rule
	rules, results, notifications := []fields{}, []fields{}, []fields{}
	for _, f := range r.Findings {
		if !slices.Contains(used, f.Rule) {
			used, rules = append(used, f.Rule), append(rules, fields{"id": f.Rule})
		}
		level := "warning"
		if f.Severity == Blocking {
			level = "error"
		}
		result := sarifEntry(level, f.Place, f.Message+" Fix: "+f.Fix)
		result["ruleId"], result["ruleIndex"] = f.Rule, slices.Index(used, f.Rule)
		results = append(results, result)
	}
	for _, gap := range r.Unchecked {
		notifications = append(notifications, sarifEntry("error", gap.Place, gap.Reason))
	}
	for _, note := range r.Notes {
		notifications = append(notifications, fields{"level": "note", "message": fields{"text": note}})
	}
	return writeIndented(w, fields{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs": []fields{{
			"tool":        fields{"driver": fields{"name": "pinnace", "rules": rules}},
			"invocations": []fields{{"executionSuccessful": len(r.Unchecked) == 0, "toolExecutionNotifications": notifications}},
			"results":     results,
		}},
	})
}

func sarifEntry(level string, at Place, text string) fields {
	location := fields{}
	if subject := at.subject(); subject != "" {
		location["logicalLocations"], text = []fields{{"fullyQualifiedName": subject, "kind": "resource"}}, subject+": "+text
	}
	if at.File != "" {
		physical := fields{"artifactLocation": fields{"uri": fileURI(at.File)}}
		if at.Line > 0 {
			physical["region"] = fields{"startLine": at.Line}
		}
		location["physicalLocation"] = physical
	}
	return fields{"level": level, "message": fields{"text": text}, "locations": []fields{location}}
}

func fileURI(file string) string {
	uri := url.URL{Path: filepath.ToSlash(file)}
	if filepath.IsAbs(file) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	return uri.String()
}
