package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	goruntime "runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

func gzipped(t *testing.T, content []byte) []byte {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err := w.Write(content)
	must(t, err)
	must(t, w.Close())
	return compressed.Bytes()
}

func ociArchive(t *testing.T, index v1.ImageIndex) []byte {
	dir := t.TempDir()
	_, err := layout.Write(dir, index)
	must(t, err)
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	must(t, w.AddFS(os.DirFS(dir)))
	must(t, w.Close())
	return archive.Bytes()
}

func named(content mutate.Appendable, name string) v1.ImageIndex {
	annotations := map[string]string{"org.opencontainers.image.ref.name": name}
	return mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: content, Descriptor: v1.Descriptor{Annotations: annotations}})
}

// multiPlatform has an image for each architecture, whose one layer is in zstd's format and holds its name.
func multiPlatform(t *testing.T, architectures ...string) v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, architecture := range architectures {
		layer := runtimetest.Layer(t, entries{file("f", architecture)}, tarball.WithCompression(compression.ZStd))
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        runtimetest.Image(t, v1.Config{}, layer),
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	return index
}

// handMade is in Docker's older format, with a plain layer that is reached through a link.
func handMade(t *testing.T, layer []byte, diffID string) []byte {
	manifest, err := json.Marshal(tarball.Manifest{{Config: "config", RepoTags: []string{"app:1"}, Layers: []string{"a/layer.tar"}}})
	must(t, err)
	return runtimetest.Tar(t,
		file("./manifest.json", string(manifest)),
		file("config", fmt.Sprintf(`{"os":"linux","rootfs":{"diff_ids":[%q]}}`, diffID)),
		runtimetest.Link(tar.TypeSymlink, "a/layer.tar", "../b/layer.tar"),
		file("b/layer.tar", string(layer)))
}

func TestLoadFormats(t *testing.T) {
	here := goruntime.GOARCH
	plain := runtimetest.Tar(t, file("f", here))
	for format, archive := range map[string][]byte{
		"docker":       runtimetest.Archive(t, imageOf(t, here), "app:1"),
		"docker, gzip": gzipped(t, runtimetest.Archive(t, imageOf(t, here), "app:1")),
		"linked layer": handMade(t, plain, digestOf(plain)),
		"oci":          ociArchive(t, named(imageOf(t, here), "app:1")),
		"oci, nested":  gzipped(t, ociArchive(t, named(multiPlatform(t, "mips", here), "docker.io/library/app:1"))),
	} {
		t.Run(format, func(t *testing.T) {
			s := newStore(t)
			progress := map[string]int64{}
			_, err := s.Load(t.Context(), bytes.NewReader(archive), LoadOptions{Progress: func(step string, done int64) { progress[step] = done }})
			must(t, err)
			wantContent(t, s, "app:1", here)
			wantCounts(t, s, 1, 1)
			if progress["Reading the archive"] != int64(len(archive)) || progress["Unpacking layer 1 of 1"] == 0 {
				t.Errorf("progress through %d bytes ended at %v", len(archive), progress)
			}
		})
	}
}

func TestLoadNamesANamelessImage(t *testing.T) {
	s := newStore(t)
	images, err := s.Load(t.Context(), bytes.NewReader(ociArchive(t, multiPlatform(t, "mips", goruntime.GOARCH))), LoadOptions{Tag: "given"})
	must(t, err)
	if len(images) != 1 || !slices.Equal(images[0].Tags, []string{"docker.io/library/given:latest"}) {
		t.Errorf("loaded %+v", images)
	}
	wantContent(t, s, "given", goruntime.GOARCH)
}

func TestBadArchivesAreRefused(t *testing.T) {
	s := newStore(t)
	oci, plain := ociArchive(t, named(imageOf(t, "precious"), "app:1")), runtimetest.Tar(t, file("f", "x"))
	docker := runtimetest.Archive(t, imageOf(t, "precious"), "app:1")
	for _, test := range []struct {
		archive []byte
		want    string
	}{
		{nil, "no image archive"},
		{bytes.Repeat([]byte("text\n"), 1000), "no image archive"},
		{plain, "no image archive"},
		{bytes.Replace(oci, []byte("precious"), []byte("tampered"), 1), "is damaged"},
		{bytes.Replace(docker, []byte("precious"), []byte("tampered"), 1), "checksum"},
		{handMade(t, plain, digestOf(nil)), "is damaged"},
		{runtimetest.Tar(t, file("manifest.json", "[")), "malformed"},
		{runtimetest.Tar(t, file("manifest.json", `[{"Config":"../../etc/passwd"}]`)), "lacks ../../etc/passwd"},
		{ociArchive(t, named(multiPlatform(t, "mips"), "app:1")), "the image is for linux/mips"},
	} {
		wantError(t, load(s, test.archive), test.want)
		wantCounts(t, s, 0, 0)
	}
	for _, whole := range [][]byte{docker, gzipped(t, docker)} {
		end := len(bytes.TrimRight(whole, "\x00"))
		for cut := 0; cut < end; cut += 128 {
			err := load(s, whole[:cut])
			if err == nil || !regexp.MustCompile("truncated|only the start").MatchString(err.Error()) {
				t.Errorf("cut at %d of %d: %v", cut, len(whole), err)
			}
		}
	}
	wantCounts(t, s, 0, 0)
}

func TestEntriesCannotLeaveTheRoot(t *testing.T) {
	s, outside := newStore(t), t.TempDir()
	victim := filepath.Join(outside, "victim")
	must(t, os.WriteFile(victim, []byte("intact"), 0o600))
	up := "../../../../../../../../../.." + outside
	symlink := func(path, target string) runtimetest.Entry { return runtimetest.Link(tar.TypeSymlink, path, target) }
	hardLink := func(path, target string) runtimetest.Entry { return runtimetest.Link(tar.TypeLink, path, target) }
	for trick, layer := range map[string]entries{
		"dots":                        {file(up+"/victim", "x")},
		"dots after a slash":          {file("/a/"+up+"/victim", "x")},
		"absolute symlink":            {symlink("s", outside), file("s/victim", "x")},
		"relative symlink":            {symlink("s", up), file("s/new/file", "x")},
		"chain of symlinks":           {symlink("a", "."), symlink("a/b", ".."), file("b/victim", "x")},
		"hard link":                   {hardLink("h", up+"/victim")},
		"absolute hard link":          {hardLink("h", victim)},
		"hard link through a symlink": {symlink("s", outside), hardLink("h", "s/victim")},
		"whiteout through a symlink":  {symlink("s", outside), file("s/.wh.victim", "")},
		"opaque through a symlink":    {symlink("s", outside), file("s/.wh..wh..opq", "")},
		"whiteout of the parent":      {file(".wh...", "")},
	} {
		t.Run(trick, func(t *testing.T) {
			wantError(t, load(s, archiveOf(t, entries{file("f", "")}, layer)), "refused")
			wantCounts(t, s, 0, 0)
		})
	}
	// These are fair: an entry replaces a link, and is never written through it.
	must(t, load(s, archiveOf(t,
		entries{symlink("lower", outside)},
		entries{symlink("f", victim), file("f", "x"), symlink("d", outside), runtimetest.Dir("d", 0o777), file("d/victim", "x"), file("lower/victim", "x")},
	)))
	wantContent(t, s, "app", "x")
	content, err := os.ReadFile(victim)
	must(t, err)
	if list, _ := os.ReadDir(outside); string(content) != "intact" || len(list) != 1 || isOpaque(outside) {
		t.Errorf("the outside has changed: %q, %v", content, list)
	}
}

func archiveOf(t *testing.T, layers ...entries) []byte {
	var built []v1.Layer
	for _, layer := range layers {
		built = append(built, runtimetest.Layer(t, layer))
	}
	return runtimetest.Archive(t, runtimetest.Image(t, v1.Config{}, built...), "app")
}

func TestUnpackKeepsAttributes(t *testing.T) {
	s := newStore(t)
	modified := time.Unix(1_000_000_000, 0)
	folder, program := runtimetest.Dir("usr/lib", 0o750), file("/lib/program", "code")
	folder.ModTime, folder.PAXRecords = modified, map[string]string{"SCHILY.xattr." + opaqueXattr(): "y"}
	program.Mode, program.Uid, program.Gid, program.ModTime = 0o4755, 7, 8, modified
	must(t, load(s, archiveOf(t, entries{
		folder, runtimetest.Link(tar.TypeSymlink, "lib", "usr/lib"), program, runtimetest.Link(tar.TypeLink, "alias", "usr/lib/program"),
		file(".wh.remade", ""), file("remade/new", ""), file("own", ""), file(".wh.own", ""),
	})))
	root := top(t, s, "app")
	for name, want := range map[string]string{
		"usr/lib": "drwxr-x--- 0:0 true",
		"alias":   "urwxr-xr-x 7:8 true",
		"own":     "-rw-r--r-- 0:0 false",
	} {
		info, err := os.Lstat(filepath.Join(root, name))
		must(t, err)
		stat := info.Sys().(*syscall.Stat_t)
		if got := fmt.Sprintf("%v %d:%d %v", info.Mode(), stat.Uid, stat.Gid, info.ModTime().Equal(modified)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	if isOpaque(filepath.Join(root, "usr/lib")) || !isOpaque(filepath.Join(root, "remade")) {
		t.Error("only the folder that was whited out and made again should be opaque")
	}

	must(t, load(s, archiveOf(t, entries{file("old", "")}, entries{file(".wh..wh..opq", "")})))
	if _, dirs, err := s.Lease("app", "test"); err != nil || len(dirs) != 1 {
		t.Errorf("an opaque root leaves %v, %v; want one layer", dirs, err)
	}
}
