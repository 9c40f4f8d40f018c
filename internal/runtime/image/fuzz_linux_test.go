package image

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// entriesOf spells an entry for each five bytes: a type, and two words each for its name and its link.
func entriesOf(script []byte, outside string) (layer entries) {
	types := []byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink, tar.TypeFifo}
	words := []string{".", "..", "a", "b", "a/b", "victim", outside, ".wh.a", ".wh.victim", opaqueMarker, "../outside"}
	path := func(chosen []byte) string {
		return words[int(chosen[0])%len(words)] + "/" + words[int(chosen[1])%len(words)]
	}
	for ; len(script) >= 5 && len(layer) < 12; script = script[5:] {
		entry := runtimetest.Link(types[int(script[0])%len(types)], path(script[1:]), path(script[3:]))
		entry.Uid, entry.PAXRecords = 7, map[string]string{"SCHILY.xattr.user.mark": "x"}
		layer = append(layer, entry)
	}
	return layer
}

// fingerprint describes all in a folder but the layer. A file's change time moves with its owner, mode and attributes.
func fingerprint(t *testing.T, dir, layer string) (all string) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == layer {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if stat := info.Sys().(*syscall.Stat_t); path == dir {
			all += fmt.Sprintln(stat.Mode, stat.Uid, isOpaque(path))
		} else {
			all += fmt.Sprintln(path, stat.Mode, stat.Uid, stat.Nlink, stat.Mtim, stat.Ctim, isOpaque(path))
		}
		return err
	}))
	return all
}

func FuzzLayerStaysInItsFolder(f *testing.F) {
	f.Add([]byte{1, 0, 2, 0, 0, 0, 2, 3, 0, 0, 3, 0, 5, 2, 3, 0, 0, 7, 0, 0}) // a folder, a file, a hard link, a whiteout
	f.Add([]byte{2, 0, 2, 6, 0, 0, 2, 5, 0, 0})                               // a file through an absolute link
	f.Add([]byte{2, 0, 2, 10, 0, 3, 0, 3, 2, 5})                              // a hard link through a relative one
	f.Add([]byte{2, 0, 2, 10, 5, 3, 0, 3, 0, 2, 0, 0, 3, 0, 0})               // a file over a hard link to a link
	f.Fuzz(func(t *testing.T, script []byte) {
		runtimetest.NeedRoot(t)
		dir := t.TempDir()
		layer, outside := filepath.Join(dir, "layer"), filepath.Join(dir, "outside")
		must(t, os.Mkdir(outside, 0o700))
		must(t, os.WriteFile(filepath.Join(outside, "victim"), []byte("intact"), 0o600))
		before := fingerprint(t, dir, layer)
		err := unpack(bytes.NewReader(runtimetest.Tar(t, entriesOf(script, outside)...)), layer, []string{outside})
		if after := fingerprint(t, dir, layer); after != before {
			t.Errorf("with the result %v, the outside went from\n%sto\n%s", err, before, after)
		}
	})
}

// The listings are fuzzed apart from the archive around them, whose checksums the fuzzer cannot guess.
func FuzzArchiveListing(f *testing.F) {
	const digest = "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855" // of nothing
	config := `{"os":"linux","rootfs":{"diff_ids":["` + digest + `"]}}`
	f.Add(`[{"Config":"config","RepoTags":["app:1"],"Layers":["link"]}]`, `{}`, `{}`, config)
	f.Add(`[]`, `{"manifests":[{"digest":"@manifest","annotations":{"io.containerd.image.name":"app:1"}}]}`,
		`{"config":{"digest":"@config"},"layers":[{"digest":"`+digest+`"}]}`, config)
	f.Fuzz(func(t *testing.T, docker, index, manifest, config string) {
		blob := func(content string) runtimetest.Entry {
			return file("blobs/"+strings.Replace(digestOf([]byte(content)), ":", "/", 1), content)
		}
		manifest = strings.ReplaceAll(manifest, "@config", digestOf([]byte(config)))
		index = strings.ReplaceAll(index, "@manifest", digestOf([]byte(manifest)))
		archive := runtimetest.Tar(t, file("manifest.json", docker), file("index.json", index), file("config", config),
			blob(manifest), blob(config), blob(""), runtimetest.Link(tar.TypeSymlink, "link", blob("").Name))
		checkExtracted(t, archive)
	})
}

func FuzzArchive(f *testing.F) {
	f.Add(runtimetest.Archive(f, runtimetest.Image(f, v1.Config{}, runtimetest.Layer(f, entries{file("f", "x")})), "app"))
	f.Add([]byte("\x28\xb5\x2f\xfd\x00\xf8\x01\x00\x00")) // zstd, asking for the largest window
	f.Fuzz(checkExtracted)
}

func checkExtracted(t *testing.T, archive []byte) {
	scratch := t.TempDir()
	images, err := Extract(t.Context(), bytes.NewReader(archive), LoadOptions{}, scratch)
	if (err == nil) != (len(images) > 0) {
		t.Fatalf("%d images, and %v", len(images), err)
	}
	for _, image := range images {
		if image.isMalformed() || image.ID != digestOf(image.RawConfig) || len(image.LayerFiles) != len(image.Layers) {
			t.Errorf("got %+v", image)
		}
		for _, layer := range image.LayerFiles {
			if filepath.Dir(layer) != scratch {
				t.Errorf("a layer is read from %s", layer)
			}
		}
	}
}

func FuzzName(f *testing.F) {
	for _, text := range []string{"app", "localhost:5000/a/b:1", "[::1]/a@" + digestOf(nil), "index.docker.io/a_b--c:V.1", "UP/a"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := ParseName(text)
		if err != nil {
			return
		}
		if again, err := ParseName(name.String()); err != nil || again.String() != name.String() || again.Registry != name.Registry || !filepath.IsLocal(name.Repository) {
			t.Errorf("%+v came back as %+v, %v", name, again, err)
		}
	})
}
