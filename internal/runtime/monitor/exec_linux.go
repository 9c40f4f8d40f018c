package monitor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// execDrainTimeout bounds the wait for a command's output, which its children may hold open.
	execDrainTimeout = 500 * time.Millisecond
	maxExecOutput    = 64 << 10
)

// exec runs a command in a container, and kills it if the client hangs up.
func (s *server) exec(e *exec, client *os.File) (reply, error) {
	c := s.container(e.ID)
	if c == nil {
		return reply{}, errors.New("the container is not running")
	}
	process := s.children.scratchFile(c.Start)
	defer os.Remove(process)
	if err := writeProcess(process, c.bundle(), e.Command); err != nil {
		return reply{}, err
	}
	pipes := newStdio()
	defer pipes.close()
	if err := pipes.makeOutput("stdout", 1); err != nil {
		return reply{}, err
	}
	both := [3]uintptr{0, pipes.theirs[1], pipes.theirs[1]}
	pid, exit, err := s.children.detach(c.Start, both, "exec", "--process", process, c.ID)
	if pipes.closeTheirs(); err != nil {
		return reply{}, fmt.Errorf("OCI runtime exec failed: %w", pipes.explain(err, "stdout"))
	}
	output, read, hungUp := pipes.outputs["stdout"], make(chan []byte, 1), make(chan struct{})
	go func() {
		start, _ := io.ReadAll(io.LimitReader(output, maxExecOutput))
		_, _ = io.Copy(io.Discard, output)
		read <- start
	}()
	go func() {
		awaitHangUp(client)
		close(hungUp)
	}()
	select {
	case code := <-exit:
		_ = output.SetReadDeadline(time.Now().Add(execDrainTimeout))
		return reply{ExitCode: code, Output: <-read}, nil
	case <-hungUp:
		if group, err := unix.Getpgid(pid); err == nil && group > 1 {
			_ = unix.Kill(-group, unix.SIGKILL)
		}
		return reply{}, errors.New("cancelled")
	}
}

// writeProcess describes a command that is otherwise like the container's first process. Without such a file, crun
// would run it as root.
func writeProcess(file, bundle string, command []string) error {
	var spec struct{ Process map[string]json.RawMessage }
	if err := ReadRecord(bundle+"/"+SpecFile, &spec); err != nil {
		return err
	}
	args, err := json.Marshal(command)
	if err != nil {
		return err
	}
	spec.Process["args"] = args
	delete(spec.Process, "terminal")
	return WriteRecord(file, spec.Process)
}
