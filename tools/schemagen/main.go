// Schemagen derives what Pinnace knows about a Kubernetes version's types from the source of that version's k8s.io
// modules: the OpenAPI definitions, the schema for field management, and the fields that only later versions have.
// It only parses the modules, so a version needs neither a build nor a go.mod of its own.
//
//	schemagen -root DIR VERSION...    such as 1.32.3 1.33.4
//
// The first version is written whole, and each other as the definitions in which it differs from the first.
package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
)

func main() {
	root := flag.String("root", ".", "the folder of Pinnace's go.mod")
	flag.Parse()
	log.SetFlags(0)
	base := definitions{}
	for _, version := range flag.Args() {
		if err := generate(*root, version, base); err != nil {
			log.Fatalf("schemagen: %s: %v", version, err)
		}
	}
}

// generate fills base if it is empty.
func generate(root, version string, base definitions) error {
	parts := strings.Split(version, ".")
	if len(parts) != 3 {
		return errors.New("a version looks like 1.32.3")
	}
	minor := parts[1]
	table, err := os.ReadFile(filepath.Join(root, "internal/release/resources.txt"))
	if err != nil {
		return err
	}
	then, err := openSource(root, "@v0."+minor+"."+parts[2])
	if err != nil {
		return err
	}
	now, err := openSource(root, "")
	if err != nil {
		return err
	}
	kinds := then.kinds(func(groupVersion string) bool { return lists(string(table), groupVersion, minor) })
	definitions := define(kinds, then)
	if minor == "34" { // which publishes no enum here, whatever the marker says
		definitions["io.k8s.api.admissionregistration.v1.MutatingWebhook"].Properties["reinvocationPolicy"].Enum = nil
	}
	packed, err := compress(differing(definitions, base, func(a, b *schema) bool { return reflect.DeepEqual(a, b) }))
	if err != nil {
		return err
	}
	fields, err := laterFieldsFile(minor, kinds, now)
	if err != nil {
		return err
	}
	merge := mergeSchema(differing(definitions, base, func(a, b *schema) bool {
		return bytes.Equal(mergeSchema(map[string]*schema{"": a}), mergeSchema(map[string]*schema{"": b}))
	}))
	if len(base) == 0 {
		maps.Copy(base, definitions)
	}
	data := filepath.Join(root, "internal/openapi/data/1."+minor)
	return errors.Join(
		os.WriteFile(data+"-definitions.json.gz", packed, 0o644),
		os.WriteFile(data+"-merge.txt", merge, 0o644),
		os.WriteFile(filepath.Join(root, "internal/release/fields_1_"+minor+".go"), fields, 0o644),
	)
}

// lists reports whether the table of resources gives a minor version this group version.
func lists(table, groupVersion, minor string) bool {
	for line := range strings.Lines(table) {
		if row := strings.Fields(line); len(row) > 1 && row[0] == groupVersion {
			if first, last, _ := strings.Cut(row[1], "-"); first <= minor && minor <= cmp.Or(last, minor) {
				return true
			}
		}
	}
	return false
}

func differing(all, base definitions, same func(a, b *schema) bool) definitions {
	all = maps.Clone(all)
	maps.DeleteFunc(all, func(name string, s *schema) bool { return base[name] != nil && same(s, base[name]) })
	return all
}

func compress(definitions map[string]*schema) ([]byte, error) {
	var packed bytes.Buffer
	writer, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return nil, err
	}
	err = errors.Join(json.NewEncoder(writer).Encode(definitions), writer.Close())
	return packed.Bytes(), err
}
