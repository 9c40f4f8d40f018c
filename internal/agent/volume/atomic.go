package volume

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

const (
	noOwner  = -1
	dataLink = "..data"
)

type file struct {
	data  string
	mode  fs.FileMode
	owner int
}

// publish replaces a folder's files all at once. They are written to a hidden folder that the link ..data then
// comes to name, and each visible name is a link through it. Programs that watch their configuration know this layout.
func publish(dir string, files map[string]file, group int) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	generation := time.Now().UTC().Format("..2006_01_02_15_04_05.000000000")
	if err := writeGeneration(root, generation, files, group); err != nil {
		return errors.Join(err, root.RemoveAll(generation))
	}
	const nextLink = dataLink + "_tmp"
	if err := root.RemoveAll(nextLink); err != nil {
		return err
	}
	if err := root.Symlink(generation, nextLink); err != nil {
		return err
	}
	if err := root.Rename(nextLink, dataLink); err != nil {
		return err
	}
	visible := map[string]bool{}
	for name := range files {
		top, _, _ := strings.Cut(name, "/")
		visible[top] = true
		if err := root.Symlink(path.Join(dataLink, top), top); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return removeOutdated(root, generation, visible)
}

func writeGeneration(root *os.Root, generation string, files map[string]file, group int) error {
	if err := makeFolders(root, generation, group); err != nil {
		return err
	}
	for name, f := range files {
		if !filepath.IsLocal(name) || strings.HasPrefix(name, "..") {
			return fmt.Errorf("invalid path: must be relative and not start with '..': %s", name)
		}
		name = path.Join(generation, name)
		if err := makeFolders(root, path.Dir(name), group); err != nil {
			return err
		}
		if group != noOwner {
			f.mode |= 0o440
		}
		if err := errors.Join(root.WriteFile(name, []byte(f.data), 0o600), own(root, name, f.owner, group, f.mode)); err != nil {
			return err
		}
	}
	return nil
}

func makeFolders(root *os.Root, name string, group int) error {
	if _, err := root.Stat(name); err == nil {
		return nil
	}
	if err := makeFolders(root, path.Dir(name), group); err != nil {
		return err
	}
	if err := root.Mkdir(name, 0o700); err != nil {
		return err
	}
	return own(root, name, noOwner, group, 0o755)
}

// own sets the mode itself, since the umask would narrow it.
func own(root *os.Root, name string, owner, group int, mode fs.FileMode) error {
	if owner != noOwner || group != noOwner {
		if err := root.Lchown(name, owner, group); err != nil {
			return err
		}
	}
	return root.Chmod(name, mode)
}

// removeOutdated spares what is neither a link nor a generation: the mount points of volumes nested in this one.
func removeOutdated(root *os.Root, generation string, visible map[string]bool) error {
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		name := entry.Name()
		ours := entry.Type() == fs.ModeSymlink || strings.HasPrefix(name, "..")
		if ours && !visible[name] && name != generation && name != dataLink {
			err = errors.Join(err, root.RemoveAll(name))
		}
	}
	return err
}

// published reports whether a folder already holds exactly these files. Writing them again would take the old
// ones from under the subPath mounts that use them, and wake every program that watches the folder.
func published(dir string, files map[string]file) bool {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false
	}
	defer root.Close()
	generation, err := root.Readlink(dataLink)
	if err != nil {
		return false
	}
	matched := 0
	err = fs.WalkDir(root.FS(), generation, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name = strings.TrimPrefix(name, generation+"/")
		want, wanted := files[name]
		if !wanted || !entry.Type().IsRegular() {
			return fs.ErrInvalid
		}
		data, err := root.ReadFile(name)
		if string(data) == want.data {
			matched++
		}
		return err
	})
	return err == nil && matched == len(files)
}
