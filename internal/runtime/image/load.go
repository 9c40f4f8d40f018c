package image

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
)

// LoadOptions may be zero.
type LoadOptions struct {
	// Tag is a further name for the archive's image. The archive must then hold only one.
	Tag string
	// Progress is called often, never concurrently, with what is being done and how many bytes of it are.
	Progress func(step string, done int64)
}

// Load adds the images in a `docker save` or OCI archive, which may be compressed: all of them, or none.
func (s *Store) Load(ctx context.Context, r io.Reader, options LoadOptions) ([]Image, error) {
	return s.importImages(options.watcher(ctx), func(scratch string) ([]*incoming, error) { return options.gather(ctx, r, scratch) })
}

func (o LoadOptions) watcher(ctx context.Context) watcher {
	return func(step string, r io.Reader) io.Reader {
		var done int64
		return &meter{ctx: ctx, r: r, count: func(n int64) {
			if done += n; o.Progress != nil {
				o.Progress(step, done)
			}
		}}
	}
}

// gather reads an archive into scratch, and names its images.
func (o LoadOptions) gather(ctx context.Context, r io.Reader, scratch string) ([]*incoming, error) {
	var tag Name
	if o.Tag != "" {
		var err error
		if tag, err = ParseName(o.Tag); err != nil {
			return nil, err
		} else if tag.Digest != "" {
			return nil, fmt.Errorf("%q has a digest: give a name and a tag only", o.Tag)
		}
	}
	a, err := readArchive(o.watcher(ctx)("Reading the archive", r), scratch)
	if err != nil {
		return nil, err
	}
	found, err := a.images()
	if err != nil || o.Tag == "" {
		return found, err
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("the archive holds %d images, so one tag cannot name them: save them one by one", len(found))
	}
	found[0].addName(tag)
	return found, nil
}

// An archive maps the names of its entries to copies of them, because it may come in any order and cannot be rewound.
type archive struct {
	members map[string]member
	// listingBytes counts a document each time that it is read, for many images may name the same one.
	listingBytes int64
}

type member struct {
	file, link string
	size       int64
}

func readArchive(r io.Reader, scratch string) (*archive, error) {
	stream, err := decompress(r)
	if err != nil {
		return nil, unreadable(err)
	}
	defer stream.Close()
	a, entries := &archive{members: map[string]member{}}, tar.NewReader(stream)
	for count := range maxMembers + 1 {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return a, unreadable(readPadding(stream))
		} else if count == 0 && (errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF)) {
			return nil, errNoArchive
		} else if err != nil {
			return nil, unreadable(err)
		}
		if err := checkEntry(header, scratch); err != nil {
			return nil, unreadable(err)
		}
		switch name := path.Clean(header.Name); header.Typeflag {
		case tar.TypeSymlink:
			a.members[name] = member{link: path.Join(path.Dir(name), header.Linkname)}
		case tar.TypeLink:
			a.members[name] = member{link: path.Clean(header.Linkname)}
		case tar.TypeReg:
			if a.members[name], err = readMember(name, header.Size, entries, scratch); err != nil {
				return nil, unreadable(err)
			}
		}
	}
	return nil, fmt.Errorf("the archive has more than %d entries: make it with `docker save`, not `docker export`, or save fewer images at once", maxMembers)
}

var errNoArchive = errors.New("this is no image archive, or only the start of one: " +
	"make one with `docker save` or `podman save`, or as a tar file of an OCI layout")

func unreadable(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the archive is truncated: save or copy it again: %w", err)
	} else if err != nil {
		return fmt.Errorf("read the archive: %w", err)
	}
	return nil
}

// readMember copies an entry, and checks it if its name is a digest.
func readMember(name string, size int64, content io.Reader, scratch string) (member, error) {
	hash := sha256.New()
	file, err := spool(scratch, io.TeeReader(content, hash))
	if err != nil {
		return member{}, err
	}
	got := hex.EncodeToString(hash.Sum(nil))
	for _, affixes := range [][2]string{{"blobs/sha256/", ""}, {"sha256:", ""}, {"", ".json"}} {
		rest, hasPrefix := strings.CutPrefix(name, affixes[0])
		want, hasSuffix := strings.CutSuffix(rest, affixes[1])
		if hasPrefix && hasSuffix && len(want) == len(got) && want != got {
			return member{}, fmt.Errorf("%s is damaged, as its digest is sha256:%s: save or copy the archive again", name, got)
		}
	}
	return member{file: file, size: size}, nil
}

func (a *archive) find(name string) (member, error) {
	m := member{link: path.Clean(name)}
	for range maxIndirections {
		if m = a.members[m.link]; m.file != "" {
			return m, nil
		}
	}
	return member{}, fmt.Errorf("the archive is truncated or incomplete, as it lacks %s: save or copy it again", name)
}

func (a *archive) read(name string) ([]byte, error) {
	m, err := a.find(name)
	if err != nil {
		return nil, err
	}
	if m.size > maxDocumentBytes {
		return nil, fmt.Errorf("%s is too large for a manifest or a configuration", name)
	}
	if a.listingBytes += m.size; a.listingBytes > maxListingBytes {
		return nil, fmt.Errorf("the archive's manifests and configurations exceed %d MiB: save fewer images at once", maxListingBytes>>20)
	}
	return os.ReadFile(m.file)
}

func (a *archive) decode(name string, into any) error {
	content, err := a.read(name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, into); err != nil {
		return fmt.Errorf("%s in the archive is malformed: %w", name, err)
	}
	return nil
}
