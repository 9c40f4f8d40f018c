package monitor

import (
	"bytes"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// logDrainTimeout bounds the wait for output after an exit, since another process may hold the pipe open.
	logDrainTimeout = 5 * time.Second
	startErrorCode  = 128
)

// nullStdio is the monitor's own standard files, which are /dev/null.
var nullStdio = [3]uintptr{0, 1, 2}

// A container is running. Only its audience and stdinTaken change once others can see it.
type container struct {
	*Start
	status Status
	stdio  *stdio
	log    *logFile
	exit   chan int

	audience   audience
	stdinTaken atomic.Bool
	// finished is closed once the exit is recorded.
	finished chan struct{}
}

func (s *server) start(start *Start) Status {
	s.starting.RLock()
	defer s.starting.RUnlock()
	c := &container{Start: start, status: Status{StartedAt: time.Now()}, finished: make(chan struct{})}
	if err := s.launch(c); err != nil {
		status := Status{FinishedAt: time.Now(), ExitCode: startErrorCode, StartError: err.Error(), OOMKilled: oomKilled(start.OOMFile)}
		s.finish(start, status)
		return status
	}
	_ = WriteStatus(start.Dir, c.status) // A watch tells it too.
	s.mu.Lock()
	s.running[start.ID] = c
	s.mu.Unlock()
	go s.attend(c)
	return c.status
}

func (s *server) launch(c *container) (err error) {
	if c.log, err = openLog(c.LogPath, c.LogMaxBytes, c.LogMaxFiles); err != nil {
		return err
	}
	c.stdio = newStdio()
	defer func() {
		if c.stdio.closeTheirs(); err != nil {
			err = c.stdio.explain(err, "stderr")
			c.stdio.close()
			c.log.close()
		}
	}()
	args := []string{c.ID}
	if c.TTY {
		// The socket's path is relative, since an absolute one might be too long.
		args = []string{"--console-socket", consoleSocket, c.ID}
		err = c.stdio.listenForTerminal(c.Dir + "/" + BundleDir + "/" + consoleSocket)
	} else {
		err = c.stdio.makePipes(c.Stdin)
	}
	if err != nil {
		return err
	}
	if c.status.PID, c.exit, err = s.children.detach(c.Start, c.stdio.theirs, "run", args...); err != nil || !c.TTY {
		return err
	}
	if err = c.stdio.receiveTerminal(); err != nil {
		s.children.kill(c.status.PID, unix.SIGKILL)
	}
	return err
}

// attend logs a container's output until it exits.
func (s *server) attend(c *container) {
	var copies sync.WaitGroup
	for stream, output := range c.stdio.outputs {
		copies.Go(func() { c.log.copy(stream, c.audience.overhear(stream, output)) })
	}
	status := c.status
	status.ExitCode = <-c.exit
	status.FinishedAt = time.Now()
	status.OOMKilled = status.ExitCode != 0 && oomKilled(c.OOMFile)
	if c.SharesPIDs {
		_ = s.children.runc(c.Start, nullStdio, "delete", "--force", c.ID) // The removal of its cgroup is a second chance.
	}
	for _, output := range c.stdio.outputs {
		_ = output.SetReadDeadline(time.Now().Add(logDrainTimeout))
	}
	c.audience.waitUntil(time.Now().Add(logDrainTimeout / 2))
	copies.Wait()
	c.stdio.close()
	c.log.close()
	s.finish(c.Start, status)
	close(c.finished)
}

func oomKilled(file string) bool {
	content, _ := os.ReadFile(file)
	_, count, found := bytes.Cut(content, []byte("oom_kill "))
	return found && !bytes.HasPrefix(count, []byte("0"))
}
