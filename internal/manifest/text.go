package manifest

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes stops at a disk image or a device that was named by mistake.
const maxFileBytes = 512 << 20

var errTooLarge = fmt.Errorf("it is larger than %d MiB: check that this is the right file, or split it", maxFileBytes>>20)

// ReadText returns the Text of a file.
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data []byte
	if info, statErr := file.Stat(); statErr == nil && info.Size() > maxFileBytes {
		err = errTooLarge
	} else {
		data, err = ReadAllText(file)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// ReadAllText returns the Text of a stream.
func ReadAllText(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, errTooLarge
	}
	return Text(data)
}

// Text turns UTF-8 or UTF-16, with or without a byte order mark, into UTF-8 with plain line ends.
func Text(data []byte) ([]byte, error) {
	unmarked := encoding.Nop
	switch {
	case len(data) < 2:
	case data[0] != 0 && data[1] == 0:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case data[0] == 0 && data[1] != 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	data = bytes.TrimSuffix(data, []byte("\x1a")) // DOS's end of file, which copy leaves behind
	if bytes.IndexByte(data, '\r') < 0 {
		return data, nil
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), nil
}
