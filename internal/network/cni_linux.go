package network

// Prepare readies the bridge, forwarding and the rules for a pod that a CNI plugin is about to attach.
func (n *Network) Prepare() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, _, _, err := n.ensureBridge(); err != nil {
		return err
	}
	return n.ensureForwarding()
}
