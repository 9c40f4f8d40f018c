package volume

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func TestPublishReplacesAllFilesAndLeavesNoOldOnes(t *testing.T) {
	dir := t.TempDir()
	first := map[string]file{"a": {"1", 0o400, noOwner}, "sub/b": {"2", 0o644, noOwner}}
	second := map[string]file{"a": {"3", 0o400, noOwner}}
	check(t, publish(dir, first, noOwner))
	expectFile(t, filepath.Join(dir, "sub/b"), "2")
	if !published(dir, first) || published(dir, second) || published(dir, map[string]file{"a": first["a"]}) {
		t.Error("published does not tell the files from others")
	}
	check(t, publish(dir, second, noOwner))
	expectFile(t, filepath.Join(dir, "a"), "3")
	if entries, _ := os.ReadDir(dir); len(entries) != 3 {
		t.Errorf("want one generation, its link and a; got %v", entries)
	}
	if err := publish(dir, map[string]file{"../out": {}}, noOwner); err == nil || !published(dir, second) {
		t.Errorf("a path out of the volume must fail and change nothing; got %v", err)
	}
}

func TestSubPathStaysInItsVolume(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		inside, outside, dir := t.TempDir(), t.TempDir(), t.TempDir()
		set := NewSet(dir, nil)
		v := corev1.Volume{Name: "v", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: inside}}}
		check(t, os.Symlink(outside, filepath.Join(inside, "absolute")))
		check(t, os.Symlink(filepath.Join("..", filepath.Base(outside)), filepath.Join(inside, "relative")))
		for _, subPath := range []string{"absolute", "relative", "absolute/new", "relative/new", "..", "/"} {
			if source, err := set.Source(v, subPath, "c/0"); err == nil || !strings.Contains(err.Error(), "subPath") {
				t.Errorf("subPath %s gave %q, %v", subPath, source, err)
			}
		}
		if made, _ := os.ReadDir(outside); len(made) > 0 {
			t.Errorf("made %v outside the volume", made)
		}

		source, err := set.Source(v, "made/here", "c/0")
		check(t, err)
		check(t, os.WriteFile(filepath.Join(inside, "made/here/f"), []byte("kept"), 0o644))
		check(t, os.Rename(filepath.Join(inside, "made"), filepath.Join(inside, "moved")))
		check(t, os.Symlink(outside, filepath.Join(inside, "made")))
		expectFile(t, filepath.Join(source, "f"), "kept")

		check(t, set.Unmount())
		check(t, os.RemoveAll(dir))
		expectFile(t, filepath.Join(inside, "moved/here/f"), "kept")
	})
}
