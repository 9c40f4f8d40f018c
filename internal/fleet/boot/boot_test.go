package boot

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzBootstrapData(f *testing.F) {
	f.Add("/var/lib/pinnace/pki/ca.crt", "a\n b\n", "--token=1.2")
	f.Add("/var/lib/pinnace/../../../../x", "yes", "--file=../x")
	f.Fuzz(func(t *testing.T, path, content, arg string) {
		const depth = 8 // so that even a path that escaped would stay in the test's folder
		data := Data{Files: []File{{Path: path, Content: content}}, Command: Worker, Args: Args{arg}}
		text, err := data.Encode()
		if err != nil || strings.Count(path, "..") > depth {
			return
		}
		plain := !strings.ContainsFunc(path+"-"+content+"-"+arg, func(r rune) bool { return r > '~' })
		if again, err := Decode(text); plain && (err != nil || fmt.Sprintf("%q", again) != fmt.Sprintf("%q", data)) {
			t.Errorf("%q came back as %q, %v", data, again, err)
		}
		top := t.TempDir()
		dir := filepath.Join(top, strings.Repeat("d/", depth))
		_, err = data.Install(dir)
		var made []string
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				made = append(made, path)
			}
			return nil
		})
		if err == nil && (len(made) != 1 || !strings.HasPrefix(made[0], dir+string(filepath.Separator))) {
			t.Errorf("it made %q", made)
		}
	})
}
