package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime/userns"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	// Beyond this many files, one sync of the whole file system is quicker than one for each.
	maxSingleSyncs = 32
)

func canUnpack() error {
	if os.Geteuid() != 0 {
		return errors.New("only root can unpack images, whose files have many owners: run this with sudo")
	}
	return nil
}

// opaqueXattr is the one that overlayfs reads, which differs in a user namespace.
func opaqueXattr() string {
	if userns.Nested() {
		return "user.overlay.opaque"
	}
	return "trusted.overlay.opaque"
}

func isOpaque(dir string) bool {
	_, err := unix.Lgetxattr(dir, opaqueXattr(), nil)
	return err == nil
}

// An unpacker turns a layer's archive into a folder for overlayfs. It opens folders only through an os.Root, and
// then never follows the last part of a name, so that no entry can land outside.
type unpacker struct {
	root *os.Root
	// lower has the folders of the layers below, topmost first.
	lower []string
	// folders get their times last, since each new entry changes them.
	folders map[string]time.Time
	buffer  []byte
}

// unpack makes dir, and returns once its content is durable.
func unpack(archive io.Reader, dir string, lower []string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	u := &unpacker{root: root, lower: lower, folders: map[string]time.Time{}, buffer: make([]byte, 128<<10)}
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := checkEntry(header, dir); err != nil {
			return err
		}
		if err := u.add(header, entries); err != nil {
			return fmt.Errorf("entry %q: %w", header.Name, err)
		}
	}
	for name, modified := range u.folders {
		_ = root.Chtimes(name, modified, modified) // A later entry may have replaced it.
	}
	return syncTree(dir)
}

// localName makes a name relative to the root. Archives may begin names with a slash.
func localName(name string) (string, error) {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(name) {
		return "", errors.New("refused, as it leads outside the image's root")
	}
	return name, nil
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	name, err := localName(header.Name)
	if err != nil || name == "." || header.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	parent, err := u.openFolder(path.Dir(name))
	if err != nil {
		return err
	}
	defer parent.Close()
	folder, base := fmt.Sprintf("/proc/self/fd/%d/", parent.Fd()), path.Base(name)
	if base == opaqueMarker {
		return makeOpaque(folder + ".")
	}
	if hidden, ok := strings.CutPrefix(base, whiteoutPrefix); ok {
		if hidden == "" || hidden == "." || hidden == ".." {
			return errors.New("refused, as it is a whiteout of no file")
		}
		return whiteOut(folder + hidden)
	}
	header.Name = name
	return u.create(folder+base, header, content)
}

// openFolder also makes the folders that the archive only implies, as they are in the layers below.
func (u *unpacker) openFolder(name string) (*os.File, error) {
	folder, err := u.root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	var errno syscall.Errno
	switch {
	case err == nil:
		return folder, nil
	case !errors.As(err, &errno):
		return nil, fmt.Errorf("refused, as a symbolic link leads it outside the image's root: %w", err)
	case errno != unix.ENOENT && errno != unix.ENOTDIR:
		return nil, err
	}
	if info, statErr := u.root.Lstat(name); statErr == nil && !isWhiteout(info) {
		return nil, err
	}
	if err := u.add(u.impliedFolder(name), nil); err != nil {
		return nil, err
	}
	return u.root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
}

func (u *unpacker) impliedFolder(name string) *tar.Header {
	header := &tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}
	for _, layer := range u.lower {
		root, err := os.OpenRoot(layer)
		if err != nil {
			break
		}
		info, err := root.Lstat(name)
		root.Close()
		if err == nil {
			if stat := info.Sys().(*syscall.Stat_t); info.IsDir() {
				header.Mode, header.Uid, header.Gid, header.ModTime = int64(stat.Mode), int(stat.Uid), int(stat.Gid), info.ModTime()
			}
			break
		}
	}
	return header
}

func isWhiteout(info fs.FileInfo) bool {
	return info.Mode()&fs.ModeCharDevice != 0 && info.Sys().(*syscall.Stat_t).Rdev == 0
}

func makeOpaque(dir string) error {
	err := unix.Lsetxattr(dir, opaqueXattr(), []byte("y"), 0)
	if errors.Is(err, unix.ENOTSUP) {
		return fmt.Errorf("this file system cannot keep the attribute %s: choose a --dir on ext4, XFS or Btrfs", opaqueXattr())
	}
	return err
}

// whiteOut hides a file of the layers below. It never hides one of the same layer.
func whiteOut(file string) error {
	info, err := os.Lstat(file)
	switch {
	case err != nil:
		return unix.Mknod(file, unix.S_IFCHR, 0)
	case info.IsDir():
		return makeOpaque(file)
	}
	return nil
}

func (u *unpacker) create(file string, header *tar.Header, content io.Reader) error {
	previous, err := os.Lstat(file)
	replaces := err == nil && (!previous.IsDir() || header.Typeflag != tar.TypeDir)
	if replaces {
		if err := u.root.RemoveAll(header.Name); err != nil {
			return err
		}
	}
	device := int(unix.Mkdev(uint32(header.Devmajor), uint32(header.Devminor)))
	switch header.Typeflag {
	case tar.TypeDir:
		u.folders[header.Name] = header.ModTime
		if err = unix.Mkdir(file, 0o700); errors.Is(err, unix.EEXIST) {
			err = nil
		} else if err == nil && replaces {
			err = makeOpaque(file) // What it replaces had hidden the layers below.
		}
	case tar.TypeReg, tar.TypeGNUSparse:
		err = u.writeFile(file, content)
	case tar.TypeSymlink:
		err = unix.Symlink(header.Linkname, file)
	case tar.TypeLink:
		return u.link(header)
	case tar.TypeChar:
		err = unix.Mknod(file, unix.S_IFCHR, device)
	case tar.TypeBlock:
		err = unix.Mknod(file, unix.S_IFBLK, device)
	case tar.TypeFifo:
		err = unix.Mknod(file, unix.S_IFIFO, 0)
	default:
		err = fmt.Errorf("unknown type %q", header.Typeflag)
	}
	if isDevice := header.Typeflag == tar.TypeChar || header.Typeflag == tar.TypeBlock; isDevice && errors.Is(err, unix.EPERM) && userns.Nested() {
		return nil // No container could open it anyway.
	} else if err != nil {
		return err
	}
	return setAttributes(file, header)
}

func (u *unpacker) writeFile(file string, content io.Reader) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		// The wrapper hides ReadFrom, which would allocate a buffer for every file.
		_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, u.buffer)
		err = errors.Join(err, f.Close())
	}
	if errno := syscall.Errno(0); errors.As(err, &errno) {
		return errno // The path through /proc would only confuse.
	}
	return err
}

func (u *unpacker) link(header *tar.Header) error {
	target, err := localName(header.Linkname)
	if err != nil {
		return fmt.Errorf("link to %q: %w", header.Linkname, err)
	}
	if err := u.root.Link(target, header.Name); err != nil {
		return fmt.Errorf("refused, as a hard link must lead to an earlier file of the same layer: %w", err)
	}
	return nil
}

// setAttributes changes the owner first, since that clears set-user-ID bits and file capabilities.
func setAttributes(file string, header *tar.Header) error {
	if err := unix.Lchown(file, header.Uid, header.Gid); errors.Is(err, unix.EINVAL) && userns.Nested() {
		header.Mode &^= unix.S_ISUID | unix.S_ISGID // A rootless node lacks this owner, so the file stays root's.
	} else if err != nil {
		return fmt.Errorf("give it to %d:%d: %w", header.Uid, header.Gid, err)
	}
	if header.Typeflag != tar.TypeSymlink {
		if err := unix.Chmod(file, uint32(header.Mode&0o7777)); err != nil {
			return err
		}
	}
	for key, value := range header.PAXRecords {
		name, isXattr := strings.CutPrefix(key, "SCHILY.xattr.")
		// An image may not steer overlayfs, nor bring another machine's labels.
		if !isXattr || strings.HasPrefix(name, "trusted.") || strings.HasPrefix(name, "user.overlay.") || name == "security.selinux" {
			continue
		}
		err := unix.Lsetxattr(file, name, []byte(value), 0)
		if err != nil && !errors.Is(err, unix.ENOTSUP) && !errors.Is(err, unix.EPERM) {
			return fmt.Errorf("set attribute %s: %w", name, err)
		}
	}
	modified, err := unix.TimeToTimespec(header.ModTime)
	if err != nil || header.ModTime.IsZero() {
		return nil
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, file, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

func syncTree(dir string) error {
	var files []string
	err := filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			if files = append(files, file); len(files) > maxSingleSyncs {
				return fs.SkipAll
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	if len(files) <= maxSingleSyncs {
		for _, file := range files {
			err = errors.Join(err, syncFile(file))
		}
		return err
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd()))
}
