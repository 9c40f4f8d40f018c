package logfile

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The content stands for a log that a power cut has damaged. It must not hide what is written after it.
func FuzzLog(f *testing.F) {
	f.Add("2025-01-01T00:00:01Z stdout P a\n2025-01-01T00:00:01.5+01:00 stderr F b\n\x00\x00 x\n   \n", "tailLines=3&limitBytes=4")
	f.Add("2025-01-01T00:00:01Z stdout P \n", "timestamps=1&sinceTime=2025-01-01T00:00:00Z&stream=Stdout")
	path := filepath.Join(f.TempDir(), "0.log")
	f.Fuzz(func(t *testing.T, content, query string) {
		values, _ := url.ParseQuery(query)
		options, err := ParseQuery(values)
		if err != nil {
			return
		}
		check(t, os.WriteFile(path, []byte(content+"\n2026-01-01T00:00:00Z stdout F last\n"), 0o600))
		read := func() string {
			var out strings.Builder
			check(t, Copy(t.Context(), &out, path, options, nil))
			return out.String()
		}
		options.Follow, options.SinceSeconds = false, nil
		limited, limit := read(), options.LimitBytes
		options.LimitBytes = nil
		whole := read()
		if limit != nil && limited != whole[:min(*limit, int64(len(whole)))] {
			t.Errorf("limited to %d bytes, %q became %q", *limit, whole, limited)
		}
		if options.TailLines, options.Stream, options.SinceTime = nil, nil, nil; !strings.HasSuffix(read(), "last\n") {
			t.Errorf("the last line is missing from %q", read())
		}
	})
}
