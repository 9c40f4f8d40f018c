package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

// A detached server is this program run again with detachedVariable set. Its standard output is a pipe to the
// waiting parent, on which it writes its greeting and readyMark, or else its error. Its standard error is the log.
const (
	detachedVariable = "PINNACE_DETACHED"
	readyMark        = 0
)

// parentWaits is true in a detached server until it is ready.
var parentWaits = isDetached()

func isDetached() bool { return os.Getenv(detachedVariable) != "" }

func detach(out io.Writer, dir datadir.Dir, args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(dir.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	server := exec.Command(self, args...)
	server.Env, server.Stderr, server.SysProcAttr = append(os.Environ(), detachedVariable+"=1"), log, ownSession()
	pipe, err := server.StdoutPipe()
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	said, err := bufio.NewReader(pipe).ReadString(readyMark)
	if err == nil {
		_, err = io.WriteString(out, said[:len(said)-1])
		return err
	}
	if err := server.Wait(); said == "" {
		return fmt.Errorf("the server ended before it was ready (%w): see %s", err, dir.Log())
	}
	return errors.New(strings.TrimSpace(said))
}

func signalReady(out io.Writer) {
	if parentWaits {
		parentWaits = false
		_, _ = out.Write([]byte{readyMark}) // a parent that has gone needs no word
	}
}

func reportError(err error) {
	fmt.Fprintln(os.Stderr, "pinnace:", err)
	if parentWaits {
		fmt.Println(err)
	}
}
