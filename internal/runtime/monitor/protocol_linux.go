package monitor

import "time"

const (
	// protocolVersion rises with any change that a monitor started by an earlier release would misread.
	protocolVersion = 2

	processName = "pinnace-monitor"
	socketName  = "monitor.sock"
	statusFile  = "status.json"
	// listenerFD is where the monitor finds its socket, already listening.
	listenerFD = 3

	// PausePath is the name under which the program does nothing but be process 1 of a shared PID namespace.
	PausePath = "/pinnace-pause"
	// BundleDir is the folder, in a container's own, with its OCI bundle.
	BundleDir = "bundle"
	// SpecFile is the OCI spec in a bundle.
	SpecFile = "config.json"
)

// A request is the one JSON value that a client sends on a connection. One of its pointers is set.
type request struct {
	Version int
	Watch   *struct{} `json:",omitempty"`
	Setup   *Setup    `json:",omitempty"`
	Start   *Start    `json:",omitempty"`
	Signal  *signal   `json:",omitempty"`
	Exec    *exec     `json:",omitempty"`
	Run     *Run      `json:",omitempty"`
	Attach  *attach   `json:",omitempty"`
	Dial    *dial     `json:",omitempty"`
}

// A reply answers a request. A watch gets another whenever a container exits, and a run or attach when its process does.
type reply struct {
	Error    string            `json:",omitempty"`
	PID      int               `json:",omitempty"`
	Statuses map[string]Status `json:",omitempty"`
	ExitCode int               `json:",omitempty"`
	Output   []byte            `json:",omitempty"`
	// Files names the open files that come with the reply, in their order.
	Files     []string `json:",omitempty"`
	OwnsStdin bool     `json:",omitempty"`
}

// Setup configures the pod's namespaces.
type Setup struct {
	Hostname string
	// Sysctls are keyed by their paths below /proc/sys.
	Sysctls map[string]string
}

// Start describes a container to start.
type Start struct {
	ID string
	// Dir is the container's folder, relative to the pod's. It holds BundleDir.
	Dir string
	// Runc is the path of runc, or of a program with the same command line.
	Runc                  string
	Stdin, StdinOnce, TTY bool
	// SharesPIDs says that the end of the container's first process does not end its others.
	SharesPIDs bool
	// RootID is the id on the host of the container's root.
	RootID int
	// OOMFile is the cgroup file with an oom_kill line.
	OOMFile string

	LogPath     string
	LogMaxBytes int64
	LogMaxFiles int
}

type signal struct {
	ID     string
	Number int
}

type exec struct {
	ID      string
	Command []string
}

// Run describes a command whose standard files go to the client.
type Run struct {
	ID         string
	Command    []string
	Stdin, TTY bool
	Size       Size
}

// Size is a terminal's, spelled as in the OCI spec.
type Size struct {
	Width  uint16 `json:"width"`
	Height uint16 `json:"height"`
}

type attach struct {
	ID    string
	Stdin bool
}

type dial struct{ Port uint16 }

// Status is what is known of a container that was started.
type Status struct {
	PID                   int
	StartedAt, FinishedAt time.Time
	ExitCode              int
	OOMKilled             bool
	// StartError says why the container never ran.
	StartError string
	// Interrupted says that the container's end was not seen, or was the end of the whole node.
	Interrupted bool
}

// Exited reports whether the status is final.
func (s Status) Exited() bool { return !s.FinishedAt.IsZero() }

// ReadStatus reads the status that is recorded in a container's folder.
func ReadStatus(dir string) (Status, error) {
	var status Status
	err := ReadRecord(dir+"/"+statusFile, &status)
	return status, err
}

// WriteStatus records a status in a container's folder.
func WriteStatus(dir string, status Status) error { return WriteRecord(dir+"/"+statusFile, status) }
