package monitor

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	switch os.Args[0] {
	case processName:
		_ = os.WriteFile("/proc/self/comm", []byte(processName), 0)
		serve()
	case PausePath:
		setDisposition(unix.SIGCHLD, ignoreSignal) // The kernel then reaps the orphans that come to this process.
		for {
			time.Sleep(1<<63 - 1)
		}
	}
}

const defaultSignal, ignoreSignal = 0, 1

// setDisposition stands in for package os/signal.
func setDisposition(signal unix.Signal, handler uintptr) {
	action := [8]uintptr{handler}
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
}

type server struct {
	children *reaper
	// starting is held for reading by each start, so that a new watcher never meets a half-started container.
	starting sync.RWMutex

	mu       sync.Mutex
	running  map[string]*container
	watchers map[*os.File]bool
	// unrecorded has the final statuses that the disk refused.
	unrecorded map[string]Status
}

// serve answers requests until the process is killed.
func serve() {
	// Containers must not inherit the ignoring of these, as from nohup.
	setDisposition(unix.SIGHUP, defaultSignal)
	setDisposition(unix.SIGINT, defaultSignal)
	// Where this is not allowed, the monitor is still too small to be chosen.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("-999"), 0)
	unix.CloseOnExec(listenerFD)
	s := &server{children: newReaper(), running: map[string]*container{}, watchers: map[*os.File]bool{}, unrecorded: map[string]Status{}}
	for {
		fd, _, err := unix.Accept4(listenerFD, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		switch {
		case err == nil:
			go s.handle(os.NewFile(uintptr(fd), "client"))
		case errors.Is(err, unix.EBADF), errors.Is(err, unix.ENOTSOCK), errors.Is(err, unix.EINVAL):
			fmt.Fprintln(os.Stderr, processName, "is started by Pinnace only")
			os.Exit(2)
		default: // A lack of files or memory may pass, and the pod must not end for it.
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (s *server) handle(conn *os.File) {
	defer conn.Close()
	var r request
	var answer reply
	err := json.NewDecoder(conn).Decode(&r)
	switch {
	case r.Version != protocolVersion:
		err = fmt.Errorf("the pod's monitor speaks version %d of its protocol, not %d", protocolVersion, r.Version)
	case err != nil:
	case r.Watch != nil:
		s.watch(conn)
		return
	case r.Setup != nil:
		err = setUp(r.Setup)
	case r.Start != nil:
		answer.Statuses = map[string]Status{r.Start.ID: s.start(r.Start)}
	case r.Signal != nil:
		if c := s.container(r.Signal.ID); c != nil {
			s.children.kill(c.status.PID, unix.Signal(r.Signal.Number))
		}
	case r.Exec != nil:
		answer, err = s.exec(r.Exec, conn)
	case r.Run != nil:
		answer, err = s.run(r.Run, conn)
	case r.Attach != nil:
		err = s.attach(r.Attach, conn)
	case r.Dial != nil:
		if err = connect(r.Dial, conn); err == nil {
			return
		}
	default:
		err = errors.New("the pod's monitor does not know this request")
	}
	if err != nil {
		answer.Error = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(answer) // The client may have died.
}

func (s *server) container(id string) *container {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running[id]
}

// watch sends the statuses that the files may not tell, and then lets exits follow until the client hangs up.
func (s *server) watch(conn *os.File) {
	s.starting.Lock()
	s.mu.Lock()
	statuses := maps.Clone(s.unrecorded)
	for id, c := range s.running {
		statuses[id] = c.status
	}
	_ = json.NewEncoder(conn).Encode(reply{PID: os.Getpid(), Statuses: statuses})
	s.watchers[conn] = true
	s.mu.Unlock()
	s.starting.Unlock()

	<-hangUpOf(conn)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.watchers, conn)
}

// hangUpOf returns a channel that is closed once either side has closed a connection.
func hangUpOf(conn *os.File) <-chan struct{} {
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		for b := make([]byte, 1); ; {
			if _, err := conn.Read(b); err != nil {
				return
			}
		}
	}()
	return hungUp
}

// finish records a final status, and then tells the watchers.
func (s *server) finish(start *Start, status Status) {
	err := WriteStatus(start.Dir, status)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, start.ID)
	if err != nil {
		s.unrecorded[start.ID] = status
	}
	for conn := range s.watchers {
		_ = json.NewEncoder(conn).Encode(reply{Statuses: map[string]Status{start.ID: status}})
	}
}

func setUp(setup *Setup) error {
	if setup.Hostname != "" {
		if err := unix.Sethostname([]byte(setup.Hostname)); err != nil {
			return fmt.Errorf("set the hostname %q: %w", setup.Hostname, err)
		}
	}
	for name, value := range setup.Sysctls {
		if err := os.WriteFile("/proc/sys/"+name, []byte(value), 0); err != nil {
			return fmt.Errorf("set a sysctl to %q: %w", value, err)
		}
	}
	return nil
}
