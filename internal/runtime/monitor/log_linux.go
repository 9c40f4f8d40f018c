package monitor

import (
	"bytes"
	"io"
	"os"
	"strconv"
	"sync"
	"time"
)

const (
	// maxLineBytes is where a line is cut into parts.
	maxLineBytes = 16 << 10
	timeFormat   = "2006-01-02T15:04:05.000000000Z07:00"
)

// A logFile takes a container's output in CRI's format. What the disk refuses is lost, since the container must
// not stall for it.
type logFile struct {
	path     string
	maxBytes int64
	maxFiles int

	mu   sync.Mutex
	file *os.File
	size int64
}

func openLog(path string, maxBytes int64, maxFiles int) (*logFile, error) {
	l := &logFile{path: path, maxBytes: maxBytes, maxFiles: maxFiles}
	if path == "" {
		l.path, l.maxBytes = os.DevNull, 0
	}
	return l, l.open()
}

func (l *logFile) open() error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	l.close()
	l.file = file
	l.size, _ = file.Seek(0, io.SeekEnd)
	return nil
}

func (l *logFile) close() {
	if l.file != nil {
		l.file.Close()
	}
}

// copy logs a stream until it ends.
func (l *logFile) copy(stream string, r io.Reader) {
	buffer, filled := make([]byte, maxLineBytes), 0
	var records []byte
	for {
		n, err := r.Read(buffer[filled:])
		rest, prefix := buffer[:filled+n], time.Now().UTC().Format(timeFormat)+" "+stream
		records = records[:0]
		for {
			line, after, complete := bytes.Cut(rest, []byte("\n"))
			if !complete && (len(rest) == 0 || len(rest) < maxLineBytes && err == nil) {
				break
			}
			tag := " P "
			if complete {
				tag = " F "
			}
			records = append(append(append(append(records, prefix...), tag...), line...), '\n')
			if rest = after; len(records) >= maxLineBytes {
				l.write(records)
				records = records[:0]
			}
		}
		l.write(records)
		if filled = copy(buffer, rest); err != nil {
			return
		}
	}
}

func (l *logFile) write(records []byte) {
	if len(records) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.maxBytes > 0 && l.size >= l.maxBytes {
		l.rotate()
	}
	if n, err := l.file.Write(records); err == nil {
		l.size += int64(n)
	} else if n > 0 {
		_ = l.file.Truncate(l.size) // Half a record would spoil the next.
	}
}

func (l *logFile) rotate() {
	ShiftLogs(l.path, l.maxFiles)
	if l.open() != nil {
		l.size = 0 // Carry on in the renamed file, and try again after as many bytes.
	}
}

// ShiftLogs makes room for a new file at path: that becomes path.1, path.1 becomes path.2, and the oldest goes.
func ShiftLogs(path string, maxFiles int) {
	numbered := func(n int) string {
		if n == 0 {
			return path
		}
		return path + "." + strconv.Itoa(n)
	}
	oldest := max(maxFiles, 1) - 1
	_ = os.Remove(numbered(oldest))
	for n := oldest; n > 0; n-- {
		_ = os.Rename(numbered(n-1), numbered(n))
	}
}
