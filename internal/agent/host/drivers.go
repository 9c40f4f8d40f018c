package host

import (
	"context"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/plugins"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
)

// Attend lets drivers register with the node.
func (m *machine) Attend(ctx context.Context, node agent.Facilities) error {
	dir := nodedir.Dir(m.config.Dir)
	handlers := map[string]plugins.Handler{}
	if err := m.startStorage(ctx, node); err != nil {
		return err
	}
	handlers["CSIPlugin"] = m.storage.drivers
	if err := m.devices.start(ctx, node, handlers); err != nil {
		return err
	}
	if err := plugins.Watch(ctx, plugins.Config{Dir: dir, Queues: node.Queues, Log: node.Log, Handlers: handlers}); err != nil {
		node.Log.Warn("no CSI or DRA driver can register until the next start", "error", err)
	}
	return nil
}
