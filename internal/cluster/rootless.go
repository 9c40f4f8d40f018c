package cluster

import "os"

// Rootless says how an ordinary user's server has fared in getting namespaces for its node. It is zero for root.
type Rootless struct {
	// Socket listens for the API in the host's network, which the process has left. It stays open after Close.
	Socket *os.File
	// Notes say what the node has to do without.
	Notes []string
	// Refusal says why there are no namespaces.
	Refusal error
}

func (c *Cluster) noteRootless() {
	if c.config.Rootless.Socket == nil {
		return
	}
	c.note("the node is rootless: reach its pods and Services with `kubectl port-forward`, as their addresses and node ports are not on the host")
	for _, note := range c.config.Rootless.Notes {
		c.note(note)
	}
}
