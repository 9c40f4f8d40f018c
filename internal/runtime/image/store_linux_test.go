package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// loaderVariable makes the test binary load its input into the folder that it names.
const loaderVariable = "PINNACE_TEST_LOADER"

func TestMain(m *testing.M) {
	dir := os.Getenv(loaderVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	if _, err := NewStore(dir).Load(context.Background(), os.Stdin, LoadOptions{}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type entries = []runtimetest.Entry

var file = runtimetest.File

func newStore(t *testing.T) *Store {
	runtimetest.NeedRoot(t)
	return NewStore(t.TempDir())
}

// imageOf has a layer for each content, with the file "f".
func imageOf(t *testing.T, contents ...string) v1.Image {
	var layers []v1.Layer
	for _, content := range contents {
		layers = append(layers, runtimetest.Layer(t, entries{file("f", content)}))
	}
	return runtimetest.Image(t, v1.Config{}, layers...)
}

func load(s *Store, archive []byte) error {
	_, err := s.Load(context.Background(), bytes.NewReader(archive), LoadOptions{})
	return err
}

// top returns the folder of an image's top layer.
func top(t *testing.T, s *Store, name string) string {
	t.Helper()
	image, err := s.Get(name)
	must(t, err)
	return s.stack(image.Layers)[0]
}

func wantContent(t *testing.T, s *Store, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(top(t, s, name), "f")); string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func wantCounts(t *testing.T, s *Store, images, layers int) {
	t.Helper()
	list, err := s.List()
	must(t, err)
	stored, _ := os.ReadDir(s.path(layersDir))
	scratch, _ := os.ReadDir(s.path(scratchDir))
	if len(list) != images || len(stored) != layers || len(scratch) != 0 {
		t.Errorf("got %d images, %d layers and %d leftovers; want %d, %d and 0", len(list), len(stored), len(scratch), images, layers)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNamesMoveAndLayersAreShared(t *testing.T) {
	s := newStore(t)
	must(t, load(s, runtimetest.Archive(t, imageOf(t, "base", "one"), "app", "app:1")))
	must(t, load(s, runtimetest.Archive(t, imageOf(t, "base", "two"), "app")))
	wantCounts(t, s, 2, 3)
	wantContent(t, s, "docker.io/library/app:latest", "two")
	first, err := s.Get("app:1")
	must(t, err)
	wantContent(t, s, first.ID, "one")
	wantContent(t, s, first.ShortID(), "one")

	_, dirs, err := s.Lease("app:1", "container")
	must(t, err)
	must(t, s.Remove("app:1"))
	if _, err := s.Get(first.ID); !errors.Is(err, runtime.ErrNotFound) {
		t.Errorf("after removal: %v", err)
	}
	wantCounts(t, s, 1, 3)
	must(t, s.Release("container"))
	wantCounts(t, s, 1, 2)
	if _, err := os.Stat(dirs[0]); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the released layer: %v", err)
	}
	wantError(t, s.Remove("app:1"), "not found")
}

func TestADamagedIndexLosesNoLayers(t *testing.T) {
	s := newStore(t)
	archive := runtimetest.Archive(t, imageOf(t, "one"), "app")
	must(t, load(s, archive))
	layer := top(t, s, "app")
	must(t, os.WriteFile(s.path(indexFile), []byte("{"), 0o600))
	wantError(t, load(s, archive), "is damaged")
	_, err := os.Stat(layer)
	must(t, err)
}

func loader(t *testing.T, s *Store) *exec.Cmd {
	command := exec.CommandContext(t.Context(), "/proc/self/exe")
	command.Env, command.Stderr = append(os.Environ(), loaderVariable+"="+filepath.Dir(s.dir)), os.Stderr
	return command
}

func TestProcessesShareAStore(t *testing.T) {
	s := newStore(t)
	var loads sync.WaitGroup
	for i := range 6 {
		command := loader(t, s)
		command.Stdin = bytes.NewReader(runtimetest.Archive(t, imageOf(t, "base", fmt.Sprint(i)), fmt.Sprint("app:", i)))
		loads.Go(func() {
			if err := command.Run(); err != nil {
				t.Error(err)
			}
		})
	}
	// Each removal would take the shared layer, and those of the loads under way, if nothing protected them.
	for range 6 {
		must(t, load(s, runtimetest.Archive(t, imageOf(t, "base"), "passing")))
		must(t, s.Remove("passing"))
	}
	loads.Wait()
	must(t, s.collect())
	wantCounts(t, s, 6, 7)
	for i := range 6 {
		wantContent(t, s, fmt.Sprint("app:", i), fmt.Sprint(i))
	}
}

func TestAKilledLoadIsClearedUp(t *testing.T) {
	s := newStore(t)
	archive := runtimetest.Archive(t, imageOf(t, strings.Repeat("x", 4<<20)), "big")
	command := loader(t, s)
	input, err := command.StdinPipe()
	must(t, err)
	must(t, command.Start())
	_, err = io.Copy(input, bytes.NewReader(archive[:3<<20])) // That is more than a pipe holds.
	must(t, errors.Join(err, command.Process.Kill()))
	wantError(t, command.Wait(), "killed")
	if leftovers, _ := os.ReadDir(s.path(scratchDir)); len(leftovers) == 0 {
		t.Fatal("the load had not begun")
	}
	must(t, load(s, runtimetest.Archive(t, imageOf(t, "one"), "app")))
	wantCounts(t, s, 1, 1)
}

func TestAFullDiskLeavesNothingHalfMade(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		dir := t.TempDir()
		must(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"))
		defer func() { must(t, unix.Unmount(dir, 0)) }()
		s := NewStore(dir)
		must(t, load(s, runtimetest.Archive(t, imageOf(t, "one"), "app")))
		for _, size := range []int{2 << 20, 700 << 10} { // The first does not fit, and the second not unpacked too.
			wantError(t, load(s, runtimetest.Archive(t, imageOf(t, "small", strings.Repeat("x", size)), "app")), "is full: free some space")
			wantCounts(t, s, 1, 1)
			wantContent(t, s, "app", "one")
		}
		// The cure must work on a disk with no byte free.
		must(t, load(s, runtimetest.Archive(t, imageOf(t, "two"), "other")))
		wantError(t, os.WriteFile(filepath.Join(dir, "filler"), make([]byte, 1<<20), 0o600), "no space")
		must(t, s.Remove("other"))
		wantCounts(t, s, 1, 1)
	})
}
