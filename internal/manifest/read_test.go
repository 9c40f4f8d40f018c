package manifest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	first  = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  text: |\n    é\n    --- not a marker\n"
	second = "apiVersion: v1\nkind: Secret\nmetadata: {name: b}\n"

	firstJSON  = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"text": "é\n--- not a marker\n"}}`
	secondJSON = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "b"}}`
)

func folderWith(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func describe(documents []Document) string {
	var text strings.Builder
	for _, document := range documents {
		fmt.Fprintf(&text, "%s/%s%q ", document.Object.GetKind(), document.Object.GetName(), fmt.Sprint(document.Object.Object["data"]))
	}
	return text.String()
}

func TestEveryWayOfSavingGivesTheSameObjects(t *testing.T) {
	plain := first + "---\n" + second
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	unmarked, _ := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(plain)
	const want = `ConfigMap/a"map[text:é\n--- not a marker\n]" Secret/b"<nil>" `
	for name, files := range map[string]map[string]string{
		"plain":           {"x.yaml": plain},
		"CRLF":            {"x.yaml": strings.ReplaceAll(plain, "\n", "\r\n")},
		"BOM":             {"x.yaml": "\uFEFF" + first + "\uFEFF---\n" + second},
		"UTF-16":          {"x.YML": utf16},
		"empty documents": {"x.yaml": "%YAML 1.1\n---\n# Source: chart\n---\n\n--- # one\n" + first + "...\n---\n" + second + "---"},
		"unmarked UTF-16": {"x.yaml": unmarked},
		"Latin-1 comment": {"x.yaml": first + "---\n" + second + "# caf\xe9\n"},
		"anchors":         {"x.yaml": first + "---\napiVersion: v1\nkind: Secret\nx: &m {name: b}\nmetadata: {<<: *m, labels: {1: a}}\n"},
		"Helm's report":   {"x.yaml": "NAME: x\nREVISION: 1\nHOOKS:\n---\n" + first + "MANIFEST:\n---\n" + second + "\nNOTES:\n1. Run: this: now\n"},
		"JSON stream":     {"x.json": "\t" + firstJSON + "\n" + secondJSON},
		"List":            {"x.json": `{"apiVersion": "v1", "kind": "List", "items": [` + firstJSON + "," + secondJSON + "]}"},
		"typed list":      {"a.yaml": first, "b.yaml": "apiVersion: v1\nkind: SecretList\nitems: [{metadata: {name: b}}]"},
		"other files": {
			"a.yaml": first, "more/b.yaml": second, "values.yaml": "replicas: 1\nkind: DaemonSet", "Chart.yaml": "apiVersion: v2\nname: x", "README.md": "# x",
			".git/c.yaml": second, "kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization",
		},
	} {
		documents, err := Read([]string{folderWith(t, files)})
		if got := describe(documents); err != nil || got != want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestFaultsAreNamedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		second + "---\n\nkind: Pod\n\tbad: tab\n":                                     "x.yaml:6: yaml: line 7",
		second + "---\n" + second + second:                                            "x.yaml:5: this document has two objects",
		second + "---\nkind: Pod\nname: caf\xe9\n":                                    "x.yaml:5: line 6 is not UTF-8",
		second + "---\nkind: Pod\n{{- if .Values.x }}\n":                              "helm template",
		"apiVersion: v1\nkind: List\nitems:\n- a: b\n- {apiVersion: v1, kind: Pod}\n": "x.yaml:4: this is no Kubernetes object",
		second + "---\n# note\nmetadata: {name: c}\n":                                 "x.yaml:6: this is no Kubernetes object",
	} {
		documents, err := Read([]string{filepath.Join(folderWith(t, map[string]string{"x.yaml": text}), "x.yaml")})
		if err == nil || !strings.Contains(err.Error(), want) || len(documents) != 1 {
			t.Errorf("got %d objects and %v, want one and %q", len(documents), err, want)
		}
	}
}
