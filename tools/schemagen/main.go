// Schemagen derives what Pinnace knows about a Kubernetes version's types from the source of that version's k8s.io
// modules: the OpenAPI definitions, the schema for field management, and the fields that only later versions have.
// It only parses the modules, so a version needs neither a build nor a go.mod of its own.
//
//	schemagen -root DIR VERSION...    such as 1.32.3
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	root := flag.String("root", ".", "the folder of Pinnace's go.mod")
	flag.Parse()
	log.SetFlags(0)
	for _, version := range flag.Args() {
		if err := generate(*root, version); err != nil {
			log.Fatalf("schemagen: %s: %v", version, err)
		}
	}
}

func generate(root, version string) error {
	parts := strings.Split(version, ".")
	if len(parts) != 3 {
		return errors.New("a version looks like 1.32.3")
	}
	minor := parts[1]
	facts, err := os.ReadFile(filepath.Join(root, "internal/release/version_1_"+minor+".go"))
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
	kinds := then.kinds(func(groupVersion string) bool {
		return bytes.Contains(facts, fmt.Appendf(nil, "\n\t%q:", groupVersion))
	})
	definitions := define(kinds, then)
	packed, err := compress(definitions)
	if err != nil {
		return err
	}
	fields, err := laterFieldsFile(minor, kinds, now)
	if err != nil {
		return err
	}
	data := filepath.Join(root, "internal/openapi/data/1."+minor)
	return errors.Join(
		os.WriteFile(data+"-definitions.json.gz", packed, 0o644),
		os.WriteFile(data+"-merge.txt", mergeSchema(definitions), 0o644),
		os.WriteFile(filepath.Join(root, "internal/release/fields_1_"+minor+".go"), fields, 0o644),
	)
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
