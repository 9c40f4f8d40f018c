package image

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

func TestArchivesPastALimitAreRefused(t *testing.T) {
	s := newStore(t)
	var announced bytes.Buffer // and never sent
	must(t, tar.NewWriter(&announced).WriteHeader(&tar.Header{Name: "huge", Size: 1 << 60}))
	layer := func(content []byte) []byte { return handMade(t, content, digestOf(content)) }
	small, long := runtimetest.Tar(t, file("f", "")), runtimetest.Tar(t, file(strings.Repeat("a/", maxPathBytes)+"f", ""))
	listing := func(count int, entry, config string) []byte {
		return runtimetest.Tar(t, file("manifest.json", "["+strings.Repeat(entry+",", count-1)+entry+"]"), file("c", config))
	}
	folder := runtimetest.Tar(t, runtimetest.Dir("d", 0o755))[:512]
	for i, test := range []struct {
		archive []byte
		want    string
	}{
		{announced.Bytes(), "is full: free some space"},
		{layer(announced.Bytes()), "needs 1152921504606846976 bytes"},
		{long, "longer than 4096 bytes"},
		{layer(long), "longer than 4096 bytes"},
		{slices.Concat(small, make([]byte, maxPaddingBytes+1)), "follow its last entry"},
		{bytes.Repeat(folder, maxMembers+1), "more than 50000 entries"},
		{listing(maxImages+1, `{"Config":"c"}`, "{}"), "more than 1000 images"},
		{listing(1, `{"Config":"c","Layers":[`+strings.Repeat(`"c",`, maxLayers)+`"c"]}`, "{}"), "has 501 layers"},
		{listing(maxImages, `{"Config":"c"}`, "{}"+strings.Repeat(" ", 1<<20)), "exceed 128 MiB"},
		{[]byte("\x28\xb5\x2f\xfd\x00\x90\x01\x00\x00"), "window size exceeded"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			wantError(t, load(s, test.archive), test.want)
			wantCounts(t, s, 0, 0)
		})
	}
}

func TestAnIndexWithABadIDIsDamaged(t *testing.T) {
	s := NewStore(t.TempDir())
	must(t, os.Mkdir(s.dir, 0o700))
	must(t, os.WriteFile(s.path(indexFile), []byte(`{"Format":1,"Images":[{"ID":"sha256:1"}]}`), 0o600))
	_, err := s.List()
	wantError(t, err, "is damaged")
}
