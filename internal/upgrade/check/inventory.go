package check

import (
	"io"
	"os"
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

// stdinName stands for standard input in findings.
const stdinName = "<stdin>"

// Inventory is all that was read from files and from a cluster. The zero value is empty.
type Inventory struct {
	Objects []Object
	Server  *Server // nil if there are only files
	Unread  []Gap

	flagFiles []flagFile
}

// Object is an object and where it came from. Rules never change it.
type Object struct {
	*unstructured.Unstructured
	// Live says that a cluster served it, and so chose its API version.
	Live bool

	document manifest.Document // of the file that has it, or that has the object that it is embedded in
	within   string
}

// Place names the object.
func (o Object) Place() Place {
	return Place{
		APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(),
		Within: o.within, File: o.document.File, Line: o.document.Line,
	}
}

// placeOf is Place, with the line that has a text.
func (o Object) placeOf(text string) Place {
	at := o.Place()
	at.Line = o.document.LineOf(text)
	return at
}

// embed returns an object that this one holds as text.
func (o Object) embed(inner manifest.Document, within string) Object {
	return Object{Unstructured: inner.Object, document: o.document, within: within}
}

// AddPath reads a file or a folder, or stdin if the path is "-". A file may also be one of flags, or a systemd unit.
func (inv *Inventory) AddPath(path string, stdin io.Reader) {
	if info, err := os.Stat(path); path != "-" && err == nil && info.IsDir() {
		documents, faults := manifest.ReadPath(path)
		inv.addDocuments(path, documents, faults)
		return
	}
	name, text, err := readInput(path, stdin)
	switch {
	case err != nil:
		inv.Unread = append(inv.Unread, Gap{Place{File: name}, err.Error()})
	case isFlagFile(name, text):
		inv.flagFiles = append(inv.flagFiles, flagFile{name, string(text)})
	default:
		documents, faults := manifest.Parse(name, text)
		inv.addDocuments(name, documents, faults)
	}
}

func readInput(path string, stdin io.Reader) (name string, text []byte, err error) {
	if path != "-" {
		text, err = manifest.ReadText(path)
		return path, text, err
	}
	text, err = manifest.ReadAllText(stdin)
	return stdinName, text, err
}

var faultLine = regexp.MustCompile(`^(?:yaml: )?line (\d+)`)

func (inv *Inventory) addDocuments(path string, documents []manifest.Document, faults []manifest.Fault) {
	for _, document := range documents {
		inv.Objects = append(inv.Objects, Object{Unstructured: document.Object, document: document})
	}
	for _, fault := range faults {
		if match := faultLine.FindStringSubmatch(fault.Err.Error()); match != nil {
			fault.Line, _ = strconv.Atoi(match[1]) // digits
		}
		inv.Unread = append(inv.Unread, Gap{Place{File: fault.File, Line: fault.Line}, fault.Err.Error()})
	}
	// A command that failed before a pipe leaves nothing to read, which must not pass for a clean result.
	if len(documents)+len(faults) == 0 {
		inv.Unread = append(inv.Unread, Gap{Place{File: path}, "there is no Kubernetes object in it: check the path, or the command that made it"})
	}
}

// valueAt returns nil for a path that is missing or of another shape, as files may have any.
func valueAt(value any, path ...string) any {
	for _, name := range path {
		parent, _ := value.(fields)
		value = parent[name]
	}
	return value
}

func textAt(value any, path ...string) string {
	text, _ := valueAt(value, path...).(string)
	return text
}

func listAt(value any, path ...string) []any {
	list, _ := valueAt(value, path...).([]any)
	return list
}

func fieldsAt(value any, path ...string) fields {
	found, _ := valueAt(value, path...).(fields)
	return found
}

func textsAt(value any, path ...string) (texts []string) {
	for _, item := range listAt(value, path...) {
		texts = append(texts, textAt(item))
	}
	return texts
}

func numberAt(value any, fallback int, path ...string) int {
	if number, ok := valueAt(value, path...).(int64); ok {
		return int(number)
	}
	return fallback
}
