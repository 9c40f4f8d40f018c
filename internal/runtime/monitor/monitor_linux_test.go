package monitor

import (
	"encoding/json"
	"fmt"
	"go/build"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

// Another import may put the monitor behind the initialization of k8s.io; see the package's comment.
func TestImportsKeepTheMonitorEarly(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	early := strings.Fields("bytes cmp context encoding/json errors fmt golang.org/x/sys/unix io maps os slices strconv strings sync sync/atomic syscall time unsafe")
	for _, path := range pkg.Imports {
		if !slices.Contains(early, path) {
			t.Errorf("imports %s: check with GODEBUG=inittrace=1 that no k8s.io package then comes first", path)
		}
	}
}

func TestLogsGiveBackTheOutput(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		var want string
		var reads []io.Reader
		for _, length := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 80, maxLineBytes - 1, maxLineBytes, 40_000}), 0, 8).Draw(t, "lengths") {
			chunk := strings.Repeat("x", length) + rapid.SampledFrom([]string{"", "\n", "\n\n", " y\nz"}).Draw(t, "end")
			want, reads = want+chunk, append(reads, strings.NewReader(chunk))
		}
		path := filepath.Join(dir, "log")
		defer os.Remove(path)
		log, err := openLog(path, 0, 0)
		if err != nil {
			t.Fatal(err)
		}
		log.copy("stdout", io.MultiReader(reads...))
		log.close()
		content, _ := os.ReadFile(path)
		got := ""
		for line := range strings.Lines(string(content)) {
			fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 4)
			got += fields[3] + map[string]string{"F": "\n"}[fields[2]]
		}
		if got != want {
			t.Fatalf("got %d bytes that differ from the %d written", len(got), len(want))
		}
	})
}

func TestLogsRotate(t *testing.T) {
	dir := t.TempDir()
	log, err := openLog(filepath.Join(dir, "log"), 4, 3)
	if err != nil {
		t.Fatal(err)
	}
	defer log.close()
	for i := range 9 {
		log.write(fmt.Appendf(nil, "%d,", i))
	}
	files, _ := os.ReadDir(dir)
	got := ""
	for _, file := range files {
		content, _ := os.ReadFile(filepath.Join(dir, file.Name()))
		got += fmt.Sprintf("%s=%s ", file.Name(), content)
	}
	if want := "log=8, log.1=6,7, log.2=4,5, "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOtherVersionsAreRefused(t *testing.T) {
	client := Client{Dir: t.TempDir()}
	pid, err := client.Spawn(0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := client.Kill(pid); err != nil || len(Find(filepath.Dir(client.Dir))) > 0 {
			t.Errorf("the monitor lives on: %v", err)
		}
	}()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		err = client.withSocket(func(path string) error { return unix.Connect(fd, &unix.SockaddrUnix{Name: path}) })
	}
	if err != nil {
		t.Fatal(err)
	}
	conn := os.NewFile(uintptr(fd), "monitor")
	defer conn.Close()
	fmt.Fprint(conn, `{"Version": 99, "Watch": {}}`)
	var answer reply
	if err := json.NewDecoder(conn).Decode(&answer); err != nil || !strings.Contains(answer.Error, fmt.Sprintf("version %d of its protocol, not 99", protocolVersion)) {
		t.Errorf("got %+v, %v", answer, err)
	}
}
