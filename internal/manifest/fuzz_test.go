package manifest

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/codec"
)

var seeds = []string{
	"# one\napiVersion: v1\nkind: Pod\nmetadata: {name: a, labels: {n: 1, y: yes, f: 1.5}}\n---\napiVersion: v1\nkind: [\n...\n",
	`{"apiVersion":"v1","kind":"PodList","items":[{"metadata":{"name":"a"}},null]}` + "\n{}",
	"apiVersion: v1\nkind: List\nitems:\n- &a {apiVersion: v1, kind: List, items: [{kind: A, apiVersion: v1}]}\n- *a\n",
	"NAME: a\nREVISION: 1\nHOOKS:\n---\nkind: A\napiVersion: v1\nMANIFEST:\n---\nkind: B\napiVersion: v1\nNOTES:\nx",
	"\xff\xfek\x00:\x00 \x00v\x00\r\x00\n\x00",
}

func FuzzManifests(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := Text(data)
		if err != nil {
			return
		}
		documents, faults := Parse("file", text)
		last := bytes.Count(text, []byte("\n")) + 1
		for _, d := range documents {
			if d.Object.GetKind() == "" || d.Object.GetAPIVersion() == "" || d.Line < 1 || d.Line > last {
				t.Errorf("line %d of %d has %v", d.Line, last, d.Object)
			}
			d.Object.DeepCopy() // it panics on a value that JSON does not have
		}
		for _, fault := range faults {
			if fault.Line < 1 || fault.Line > last {
				t.Errorf("line %d of %d has %v", fault.Line, last, fault)
			}
		}
	})
}

func FuzzTheShortWayAgreesWithJSON(f *testing.F) {
	f.Add([]byte("a: {b: [1, -2, yes, ~, '3', 0x10, 2001-01-01]}\n<<: {c: \"\\u00e9\"}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		short, ok := parsePlain(text)
		if !ok {
			return
		}
		var long any
		data, _, err := codec.YAMLToJSON(text, false)
		if err == nil {
			_, err = codec.DecodeJSON(data, &long, false)
		}
		if err != nil || !reflect.DeepEqual(short, long) {
			t.Errorf("the short way gives %#v, and the long one %#v, %v", short, long, err)
		}
	})
}

func TestSmallDocumentsCannotGrowWithoutBound(t *testing.T) {
	document := "a: &a " + strings.Repeat("x", 500) + "\nb: &b [" + strings.Repeat("*a,", 50) + "]\nc: [" + strings.Repeat("*b,", 50) + "]\n"
	if _, faults := Parse("file", []byte(document)); len(faults) != 1 || !strings.Contains(faults[0].Error(), "excessive aliasing") {
		t.Errorf("got %v", faults)
	}
}

func TestWhatIsNoTextFileIsNotRead(t *testing.T) {
	dir := folderWith(t, map[string]string{"huge.yaml": ""})
	if err := os.Truncate(filepath.Join(dir, "huge.yaml"), maxFileBytes+1); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(os.DevNull, filepath.Join(dir, "device.yaml")); err != nil {
		t.Skip(err)
	}
	_, faults := ReadPath(dir)
	if len(faults) != 2 || !strings.Contains(faults[0].Error(), "or a device") || !strings.Contains(faults[1].Error(), "larger than 512 MiB") {
		t.Errorf("got %v", faults)
	}
}
