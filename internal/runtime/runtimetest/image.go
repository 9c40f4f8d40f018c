package runtimetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// App is the path of the test program in AppImage. Its arguments are steps; testapp/main.go lists them.
const App = "/bin/app"

// appVariable hands the built program to an isolated test, which saves it a build of its own.
const appVariable = "PINNACE_TEST_APP"

var appProgram = sync.OnceValues(func() ([]byte, error) {
	if built := os.Getenv(appVariable); built != "" {
		return os.ReadFile(built)
	}
	dir, err := os.MkdirTemp("", "testapp")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "app")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest/testapp")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the test program: %w\n%s", err, output)
	}
	return os.ReadFile(program)
})

// An Entry is a file, folder or link in a layer.
type Entry struct {
	tar.Header
	Content string
}

// File is a regular file that all may read.
func File(path, content string) Entry {
	return Entry{tar.Header{Typeflag: tar.TypeReg, Name: path, Mode: 0o644}, content}
}

// Dir is a folder.
func Dir(path string, mode int64) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: path, Mode: mode}}
}

// Link is a link of type tar.TypeSymlink or tar.TypeLink.
func Link(kind byte, path, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: kind, Name: path, Linkname: target, Mode: 0o777}}
}

// Tar archives the entries as they are.
func Tar(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, entry := range entries {
		entry.Size = int64(len(entry.Content))
		check(t, w.WriteHeader(&entry.Header))
		_, err := io.WriteString(w, entry.Content)
		check(t, err)
	}
	check(t, w.Close())
	return archive.Bytes()
}

// Layer makes a layer of the entries, by default in gzip's format.
func Layer(t testing.TB, entries []Entry, options ...tarball.LayerOption) v1.Layer {
	t.Helper()
	content := Tar(t, entries...)
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	layer, err := tarball.LayerFromOpener(open, append(options, tarball.WithCompressionLevel(gzip.NoCompression))...)
	check(t, err)
	return layer
}

// Image makes an image for this machine.
func Image(t testing.TB, config v1.Config, layers ...v1.Layer) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	check(t, err)
	image, err = mutate.AppendLayers(image, layers...)
	check(t, err)
	return image
}

// AppImage has the test program, a /tmp, the users root and web (1000, also in group 2000), and then the given layers.
// Unless config says otherwise it runs the program, which by default sleeps.
func AppImage(t testing.TB, config v1.Config, layers ...v1.Layer) v1.Image {
	t.Helper()
	program, err := appProgram()
	check(t, err)
	app := File(App[1:], string(program))
	app.Mode = 0o755
	base := Layer(t, []Entry{
		app,
		Dir("tmp", 0o1777),
		File("etc/passwd", "root:x:0:0::/root:/bin/app\nweb:x:1000:1000::/home/web:/bin/app\n"),
		File("etc/group", "root:x:0:\nweb:x:1000:\nstaff:x:2000:web\n"),
	})
	if config.Entrypoint == nil && config.Cmd == nil {
		config.Entrypoint, config.Cmd = []string{App}, []string{"sleep"}
	}
	return Image(t, config, append([]v1.Layer{base}, layers...)...)
}

// Archive returns what `docker save` would write for the image under the given names.
func Archive(t testing.TB, image v1.Image, tags ...string) []byte {
	t.Helper()
	images := map[name.Reference]v1.Image{}
	for _, tag := range tags {
		images[reference(t, tag)] = image
	}
	var archive bytes.Buffer
	check(t, tarball.MultiRefWrite(images, &archive))
	return archive.Bytes()
}

// Registry serves an empty registry on loopback until the test ends, and returns its host and port. Each wrapper
// goes around its handler.
func Registry(t testing.TB, wrappers ...func(http.Handler) http.Handler) string {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	for _, wrap := range wrappers {
		handler = wrap(handler)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://")
}

// Push uploads an image or an index under a name that begins with a Registry's address.
func Push(t testing.TB, tag string, image remote.Taggable, options ...remote.Option) {
	t.Helper()
	check(t, remote.Push(reference(t, tag), image, options...))
}

func reference(t testing.TB, tag string) name.Reference {
	t.Helper()
	parsed, err := name.ParseReference(tag)
	check(t, err)
	return parsed
}
