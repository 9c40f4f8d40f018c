package logfile

import (
	"bufio"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOptions(t *testing.T) {
	path, long := filepath.Join(t.TempDir(), "0.log"), strings.Repeat("x", 3*blockSize)
	check(t, os.WriteFile(path, []byte("2025-01-01T00:00:01Z stdout F one\n2025-01-01T00:00:02.5Z stderr F "+long+"\n"+
		"2025-01-01T00:00:03Z stdout P th\n2025-01-01T00:00:03Z stdout F ree\n2025-01-01T00:00:04Z stdout F \n2025-01-01T00:00:05Z stdout F unfinis"), 0o600))
	for query, want := range map[string]string{
		"":               "one\n" + long + "\nthree\n\n",
		"tailLines=0":    "",
		"tailLines=4":    long + "\nthree\n\n",
		"limitBytes=6":   "one\nxx",
		"stream=Stdout":  "one\nthree\n\n",
		"sinceSeconds=5": "",
		"sinceTime=2025-01-01T00:00:03Z&timestamps=true": "2025-01-01T00:00:03.000000000Z three\n2025-01-01T00:00:04.000000000Z \n",
	} {
		values, _ := url.ParseQuery(query)
		options, err := ParseQuery(values)
		check(t, err)
		var out strings.Builder
		if check(t, Copy(t.Context(), &out, path, options, nil)); out.String() != want {
			t.Errorf("%q: got %.80q, want %.80q", query, out.String(), want)
		}
	}
	for _, query := range []string{"tailLines=-1", "limitBytes=0", "sinceTime=yesterday", "stream=Both"} {
		values, _ := url.ParseQuery(query)
		if _, err := ParseQuery(values); err == nil {
			t.Errorf("%q is accepted", query)
		}
	}
}

func TestFollowLosesNothingAcrossRotations(t *testing.T) {
	path := filepath.Join(t.TempDir(), "0.log")
	add := func(text string) {
		file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		check(t, err)
		defer file.Close()
		_, err = file.WriteString("2025-01-01T00:00:01Z stdout F " + text + "\n")
		check(t, err)
	}
	add("first")
	in, out := io.Pipe()
	exited := make(chan struct{})
	go func() { out.CloseWithError(Copy(t.Context(), out, path, &corev1.PodLogOptions{Follow: true}, exited)) }()
	lines := bufio.NewReader(in)
	expect := func(want string) {
		t.Helper()
		if got, err := lines.ReadString('\n'); got != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
	expect("first\n")
	add("second")
	check(t, os.Rename(path, path+".1"))
	add("third")
	check(t, os.Rename(path+".1", path+".2"))
	check(t, os.Rename(path, path+".1"))
	add("fourth")
	expect("second\n")
	expect("third\n")
	expect("fourth\n")
	add("last")
	close(exited)
	expect("last\n")
	expect("")
}
