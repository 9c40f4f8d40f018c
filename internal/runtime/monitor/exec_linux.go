package monitor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// execDrainTimeout bounds the wait for a command's output, which its children may hold open.
	execDrainTimeout = 500 * time.Millisecond
	maxExecOutput    = 64 << 10
)

var errNotRunning = errors.New("the container is not running")

// exec runs a command in a container and collects its output.
func (s *server) exec(e *exec, client *os.File) (reply, error) {
	c := s.container(e.ID)
	if c == nil {
		return reply{}, errNotRunning
	}
	pipes := newStdio()
	defer pipes.close()
	if err := pipes.makeOutput("stdout", 1); err != nil {
		return reply{}, err
	}
	pid, exit, err := s.startCommand(c, &Run{Command: e.Command}, [3]uintptr{0, pipes.theirs[1], pipes.theirs[1]})
	if pipes.closeTheirs(); err != nil {
		return reply{}, fmt.Errorf("OCI runtime exec failed: %w", pipes.explain(err, "stdout"))
	}
	output, read := pipes.outputs["stdout"], make(chan []byte, 1)
	go func() {
		start, _ := io.ReadAll(io.LimitReader(output, maxExecOutput))
		_, _ = io.Copy(io.Discard, output)
		read <- start
	}()
	code, err := awaitCommand(pid, exit, client)
	_ = output.SetReadDeadline(time.Now().Add(execDrainTimeout))
	return reply{ExitCode: code, Output: <-read}, err
}

// run runs a command in a container, and hands its standard files to the client.
func (s *server) run(r *Run, client *os.File) (answer reply, err error) {
	c := s.container(r.ID)
	if c == nil {
		return reply{}, errNotRunning
	}
	files := newStdio()
	defer files.close()
	var flags []string
	if r.TTY {
		socket := strings.TrimPrefix(s.children.scratchFile(c.Start), c.bundle()+"/")
		defer os.Remove(c.bundle() + "/" + socket)
		flags, err = []string{"--console-socket", socket}, files.listenForTerminal(c.Dir+"/"+BundleDir+"/"+socket)
	} else {
		err = files.makePipes(r.Stdin)
	}
	if err != nil {
		return reply{}, err
	}
	pid, exit, err := s.startCommand(c, r, files.theirs, flags...)
	if files.closeTheirs(); err != nil {
		return reply{}, fmt.Errorf("OCI runtime exec failed: %w", files.explain(err, "stderr"))
	}
	if r.TTY {
		err = files.receiveTerminal()
	}
	if err == nil {
		err = sendFiles(client, reply{OwnsStdin: true}, map[string]*os.File{
			"stdin": files.input, "stdout": files.outputs["stdout"], "stderr": files.outputs["stderr"], "terminal": files.terminal,
		})
	}
	if err != nil {
		killSession(pid)
		return reply{}, err
	}
	if !r.TTY { // A terminal stays open, since its hang-up would end the session's leader before killSession finds it.
		files.close()
	}
	answer.ExitCode, err = awaitCommand(pid, exit, client)
	return answer, err
}

func (s *server) startCommand(c *container, r *Run, files [3]uintptr, flags ...string) (pid int, exit chan int, err error) {
	process := s.children.scratchFile(c.Start)
	defer os.Remove(process)
	if err := writeProcess(process, c.bundle(), r); err != nil {
		return 0, nil, err
	}
	return s.children.detach(c.Start, files, "exec", append(flags, "--process", process, c.ID)...)
}

// awaitCommand kills the command if the client hangs up first.
func awaitCommand(pid int, exit <-chan int, client *os.File) (exitCode int, err error) {
	select {
	case code := <-exit:
		return code, nil
	case <-hangUpOf(client):
		killSession(pid)
		return 0, errors.New("cancelled")
	}
}

// killSession kills a command with all that it has started, even a shell's jobs, which have process groups of their own.
func killSession(pid int) {
	session, err := unix.Getsid(pid)
	if err != nil || session <= 1 {
		return
	}
	killed := map[int]bool{}
	for before := -1; before < len(killed); { // One may have forked during the last round.
		before = len(killed)
		for _, other := range processes() {
			if its, err := unix.Getsid(other); err == nil && its == session {
				killed[other] = true
				_ = unix.Kill(other, unix.SIGKILL)
			}
		}
	}
}

// writeProcess describes a command that is otherwise like the container's first process. Without such a file, crun
// would run it as root.
func writeProcess(file, bundle string, r *Run) error {
	var spec struct{ Process map[string]json.RawMessage }
	if err := ReadRecord(bundle+"/"+SpecFile, &spec); err != nil {
		return err
	}
	process := map[string]any{}
	for name, value := range spec.Process {
		process[name] = value
	}
	process["args"], process["terminal"] = r.Command, r.TTY
	if r.TTY {
		var env []string
		if err := json.Unmarshal(spec.Process["env"], &env); err != nil {
			return err
		}
		if !slices.ContainsFunc(env, func(variable string) bool { return strings.HasPrefix(variable, "TERM=") }) {
			process["env"] = append(env, "TERM=xterm")
		}
		process["consoleSize"] = r.Size
	}
	return WriteRecord(file, process)
}
