// Package logfile reads container logs in CRI's format, as kubectl logs shows them.
package logfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const (
	blockSize = 32 << 10
	// stampLayout has a fixed width, so that lines stay aligned and sort by time.
	stampLayout = "2006-01-02T15:04:05.000000000Z07:00"
)

// Copy writes the part of a log that the options choose. If they say to follow, it goes on, across rotations, until
// exited is closed and all is written.
func Copy(ctx context.Context, out io.Writer, path string, options *corev1.PodLogOptions, exited <-chan struct{}) error {
	var changes *fsnotify.Watcher
	if options.Follow {
		var err error
		if changes, err = fsnotify.NewWatcher(); err != nil {
			return fmt.Errorf("cannot follow the log: %w; follow fewer at once, or raise fs.inotify.max_user_instances on the node", err)
		}
		defer changes.Close()
		if err := changes.Add(filepath.Dir(path)); err != nil {
			return err
		}
	}
	r, err := open(path, out, options)
	if err != nil {
		return err
	}
	defer func() { r.file.Close() }()
	for last := !options.Follow; ; {
		if err := r.catchUp(ctx); err != nil || last || r.budget == 0 {
			return err
		}
		select {
		case <-changes.Events:
		case err := <-changes.Errors:
			if !errors.Is(err, fsnotify.ErrEventOverflow) { // lost events cost nothing but a look
				return err
			}
		case <-exited:
			last = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

type reader struct {
	path    string
	file    *os.File
	in      *bufio.Reader
	partial []byte // a line whose end is not written yet

	out        *bufio.Writer
	since      time.Time
	stream     string // empty for both
	timestamps bool
	budget     int64
	midLine    bool
}

func open(path string, out io.Writer, options *corev1.PodLogOptions) (*reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if options.TailLines != nil {
		if err := seekToTail(file, *options.TailLines); err != nil {
			file.Close()
			return nil, err
		}
	}
	r := &reader{
		path: path, file: file, in: bufio.NewReaderSize(file, blockSize), out: bufio.NewWriterSize(out, blockSize),
		stream: strings.ToLower(ptr.Deref(options.Stream, "")), timestamps: options.Timestamps, budget: ptr.Deref(options.LimitBytes, math.MaxInt64),
	}
	if options.SinceTime != nil {
		r.since = options.SinceTime.Time
	} else if options.SinceSeconds != nil {
		r.since = time.Unix(max(time.Now().Unix()-*options.SinceSeconds, 0), 0)
	}
	return r, nil
}

// seekToTail goes to the start of the last n complete lines.
func seekToTail(file *os.File, n int64) error {
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	block := make([]byte, blockSize)
	for end > 0 {
		start := max(end-blockSize, 0)
		data := block[:end-start]
		if _, err := file.ReadAt(data, start); err != nil {
			return err
		}
		for i := bytes.LastIndexByte(data, '\n'); i >= 0; i = bytes.LastIndexByte(data[:i], '\n') {
			if n--; n < 0 {
				_, err := file.Seek(start+int64(i)+1, io.SeekStart)
				return err
			}
		}
		end = start
	}
	_, err = file.Seek(0, io.SeekStart)
	return err
}

// catchUp writes all that there is now.
func (r *reader) catchUp(ctx context.Context) error {
	for {
		// Look for a successor first: once there is one, this file is complete.
		next, err := r.successor()
		if err != nil {
			return err
		}
		err = r.drain(ctx)
		if next == nil {
			return err
		}
		r.file.Close()
		r.file = next
		if r.in.Reset(next); err != nil {
			return err
		}
	}
}

// successor opens the file that was begun when the one being read was rotated away. It returns nil if there is none.
func (r *reader) successor() (*os.File, error) {
	reading, err := r.file.Stat()
	if err != nil {
		return nil, err
	}
	var newer *os.File
	for age := 0; ; age++ {
		path := r.path
		if age > 0 {
			path += "." + strconv.Itoa(age)
		}
		candidate, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return newer, nil
		} else if err != nil {
			newer.Close()
			return nil, err
		}
		if info, err := candidate.Stat(); err == nil && os.SameFile(info, reading) {
			candidate.Close()
			return newer, nil
		}
		newer.Close()
		newer = candidate
	}
}

func (r *reader) drain(ctx context.Context) error {
	for r.budget > 0 && ctx.Err() == nil {
		chunk, err := r.in.ReadSlice('\n')
		r.partial = append(r.partial, chunk...)
		if errors.Is(err, io.EOF) {
			break
		} else if errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if err != nil {
			return err
		}
		r.emit(r.partial)
		r.partial = r.partial[:0]
	}
	return r.out.Flush()
}

// emit writes one line of the form "time stream F|P text". Write errors surface at the flush.
func (r *reader) emit(line []byte) {
	fields := bytes.SplitN(line, []byte(" "), 4)
	if len(fields) < 4 || r.stream != "" && r.stream != string(fields[1]) {
		return
	}
	at, err := time.Parse(time.RFC3339Nano, string(fields[0]))
	if err != nil || at.Before(r.since) {
		return
	}
	if r.timestamps && !r.midLine {
		r.write([]byte(at.Format(stampLayout) + " "))
	}
	text := fields[3]
	if r.midLine = string(fields[2]) == "P"; r.midLine {
		text = text[:len(text)-1]
	}
	r.write(text)
}

func (r *reader) write(data []byte) {
	data = data[:min(int64(len(data)), r.budget)]
	r.budget -= int64(len(data))
	_, _ = r.out.Write(data)
}
