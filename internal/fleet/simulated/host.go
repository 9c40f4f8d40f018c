package simulated

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync"

	nodes "github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/fleet/boot"
	"github.com/pinnace-k8s/pinnace/internal/fleet/provider"
)

// host is one cluster's server and nodes. Its methods need mu.
type host struct {
	start Starter
	dir   string
	port  int32 // guarded by the driver's mu

	mu     sync.Mutex
	server Server    // nil while none runs
	data   boot.Data // of the machine that last started it
	nodes  map[string]*node
	// refused names a machine whose flags have failed, and must not interrupt the server again.
	refused string
	refusal error
}

type node struct {
	nodes.Guest
	address string // empty while it does not run
	stop    context.CancelFunc
}

// argsFile keeps the flags of the server that last started, for the next process.
func (h *host) argsFile() string { return filepath.Join(h.dir, "flags.json") }

// reconfigure starts the server anew if a machine has other flags, and goes back to the former ones if they fail.
func (h *host) reconfigure(ctx context.Context, machine provider.Machine) error {
	if machine.Name == h.refused {
		return h.refusal
	}
	if h.server != nil && reflect.DeepEqual(machine.Data, h.data) {
		return nil
	}
	args, err := machine.Install(h.dir)
	if err != nil {
		return err
	}
	if err := h.stop(); err != nil {
		return err
	}
	if err = h.serve(ctx, args); err != nil {
		if h.resume(ctx) == nil {
			h.refused, h.refusal = machine.Name, err
		}
		return err
	}
	text, err := json.Marshal(args)
	if err == nil {
		err = durable.WriteFile(h.argsFile(), text)
	}
	if err != nil {
		return errors.Join(err, h.stop())
	}
	h.data = machine.Data
	return nil
}

func (h *host) resume(ctx context.Context) error {
	if h.server != nil {
		return nil
	}
	text, err := os.ReadFile(h.argsFile())
	var args []string
	if err == nil {
		err = json.Unmarshal(text, &args)
	}
	if err != nil {
		return fmt.Errorf("the cluster's data is gone (%w): restore its folder, or delete the Cluster", err)
	}
	return h.serve(ctx, args)
}

func (h *host) serve(ctx context.Context, args []string) error {
	server, err := h.start(ctx, h.dir, args)
	if err != nil {
		return err
	}
	h.server = server
	for _, n := range h.nodes {
		if _, err := h.add(ctx, n.Guest); err != nil {
			return errors.Join(err, h.stop())
		}
	}
	return nil
}

func (h *host) add(ctx context.Context, guest nodes.Guest) (string, error) {
	if n := h.nodes[guest.Name]; n != nil && n.address != "" {
		return n.address, nil
	}
	life, stop := context.WithCancel(ctx)
	address, err := h.server.AddSimulatedNode(life, guest)
	if err != nil {
		stop()
		return "", err
	}
	h.nodes[guest.Name] = &node{Guest: guest, address: address.String(), stop: stop}
	return address.String(), nil
}

func (h *host) stop() error {
	for _, n := range h.nodes {
		n.stop()
		n.address = ""
	}
	server := h.server
	if h.server = nil; server == nil {
		return nil
	}
	return server.Close()
}
