// Package manifest reads Kubernetes objects from files as people save them.
package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Fault is a file, or one document of it, that could not be read.
type Fault struct {
	File string
	Line int // 0 if it concerns the whole file
	Err  error
}

func (f Fault) Error() string {
	if f.Line == 0 {
		return f.Err.Error()
	}
	return fmt.Sprintf("%s:%d: %v", f.File, f.Line, f.Err)
}

func (f Fault) Unwrap() error { return f.Err }

// Read returns the objects in files, and in the .yaml, .yml and .json files below folders. In a folder, it
// passes over documents that are not meant as Kubernetes objects, such as a chart's values.
func Read(paths []string) ([]Document, error) {
	var documents []Document
	var errs []error
	for _, path := range paths {
		found, faults := ReadPath(path)
		documents = append(documents, found...)
		for _, fault := range faults {
			errs = append(errs, fault)
		}
	}
	return documents, errors.Join(errs...)
}

// ReadPath is Read for one file or folder, with each fault by itself.
func ReadPath(root string) ([]Document, []Fault) {
	// The final separator makes the walk follow a root that is a link to a folder.
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		root += string(filepath.Separator)
	}
	var parts []part
	var faults []Fault
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // it returns no error
		named := path == root
		switch {
		case err != nil:
		case !named && strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case !named && IsManifestName(entry.Name()) && isSpecial(path, entry):
			err = fmt.Errorf("%s is a pipe, a socket or a device: move it out of the folder", path)
		case !entry.IsDir() && (named || IsManifestName(entry.Name())):
			var text []byte
			text, err = ReadText(path)
			parts = append(parts, split(text, path, !named)...)
		}
		if err != nil {
			faults = append(faults, Fault{File: path, Err: err})
		}
		return nil
	})
	documents, broken := parseAll(parts)
	return documents, append(faults, broken...)
}

// isSpecial finds what a read might wait on for ever.
func isSpecial(path string, entry fs.DirEntry) bool {
	if entry.Type().IsRegular() {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket|fs.ModeDevice) != 0
}

// Parse returns the objects in a text that Text has prepared. The name stands for the file.
func Parse(name string, text []byte) ([]Document, []Fault) { return parseAll(split(text, name, false)) }

func parseAll(parts []part) (documents []Document, faults []Fault) {
	const batchSize = 64
	results := make([]contents, len(parts)/batchSize+1)
	var parsers errgroup.Group
	parsers.SetLimit(runtime.GOMAXPROCS(0))
	for i := range results {
		parsers.Go(func() error {
			for _, p := range parts[i*batchSize : min((i+1)*batchSize, len(parts))] {
				results[i].addPart(p)
			}
			return nil
		})
	}
	_ = parsers.Wait() // none fails
	for _, result := range results {
		documents, faults = append(documents, result.documents...), append(faults, result.faults...)
	}
	return documents, faults
}

// IsManifestName says whether a file of this name is read when it is found in a folder.
func IsManifestName(name string) bool {
	return !strings.HasPrefix(name, ".") && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}
