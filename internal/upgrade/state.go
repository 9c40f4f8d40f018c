package upgrade

// The routes of a server that an upgrade uses.
const (
	// StatePath gives a Status on GET, and stores a State on PUT. The parameter "to" asks for the obstacles.
	StatePath = "/pinnace/upgrade"
	// MigratePath rewrites the stored objects for the version that is served, on POST, and answers with their number.
	MigratePath = "/pinnace/upgrade/migrate"
	// RestartPath restarts a server within its process, on POST.
	RestartPath = "/pinnace/restart"
)

// State is what a cluster stores about its version. One that stores nothing is at the default version.
type State struct {
	// Version is what a server serves when it starts.
	Version string `json:"version"`
	// Left are the versions that upgrades have moved on from. A flag that still names one is out of date.
	Left []string `json:"left,omitempty"`
	// Progress is set while an upgrade is under way.
	Progress *Progress `json:"progress,omitempty"`
}

// Progress is how far an upgrade has come.
type Progress struct {
	From string   `json:"from"`
	To   string   `json:"to"`
	Done []string `json:"done,omitempty"`
}

// Status is one server's view.
type Status struct {
	State State `json:"state"`
	// Serving is this server's version, which follows the state's at its next start.
	Serving string `json:"serving"`
	// Run differs after each start.
	Run string `json:"run"`
	// Servers are the addresses of all servers, if there are several.
	Servers []string `json:"servers,omitempty"`
	// Obstacles say why this server cannot move to the version that was asked about.
	Obstacles []string `json:"obstacles,omitempty"`
}
