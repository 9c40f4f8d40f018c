// Package rootless lets an ordinary user run a node. The program replaces itself with a copy in user, mount and network
// namespaces where that user is root. A keeper process holds them for as long as pods run, so that a later server can
// join them. Only a program's main package may use this.
package rootless

import "os"

// An Arrival is what a process in the namespaces has from the one that it replaced.
type Arrival struct {
	// Socket listens in the host's network. It is nil after Visit.
	Socket *os.File
	// Notes tell the user what the node has to do without.
	Notes []string
}
