package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/fleet/boot"
	"github.com/pinnace-k8s/pinnace/internal/fleet/provider"
)

// machine is one that runs.
type machine struct {
	record
	pid    int
	server bool
}

// record is kept from when a machine has started until it is halted.
type record struct {
	Address netip.Addr `json:"address"`
	// Boot tells a machine that has ended from one whose host has been restarted.
	Boot string `json:"boot"`
}

func recordFile(dir string) string { return filepath.Join(dir, "started.json") }

func hostBoot() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, a restart of the host breaks the machines
	return string(id)
}

// readRecord returns the zero record for a machine that is to be started.
func readRecord(dir string) (r record) {
	if text, err := os.ReadFile(recordFile(dir)); err != nil || json.Unmarshal(text, &r) != nil || r.Boot != hostBoot() {
		return record{}
	}
	return r
}

func (s *site) run(ctx context.Context, place provider.Site, wanted provider.Machine) (provider.Report, error) {
	s.mu.Lock()
	err, known := s.open(ctx, place), s.machines[wanted.Name]
	s.mu.Unlock()
	if err != nil {
		return provider.Report{}, err
	} else if known != nil {
		return provider.Report{Address: known.Address.String()}, nil
	}
	dir := s.machineDir(wanted.Name)
	m := &machine{record: readRecord(dir), server: wanted.Command == boot.Server}
	if !m.Address.IsValid() {
		if m.record, err = s.start(ctx, wanted); err != nil {
			return provider.Report{}, err
		}
	}
	if m.pid, err = datadir.Dir(dir).Holder(); err != nil {
		return provider.Report{}, err
	} else if m.pid == 0 {
		return provider.Report{}, fmt.Errorf("the machine's process has ended: see %s, and delete the Machine to have it replaced", datadir.Dir(dir).Log())
	}
	return provider.Report{Address: m.Address.String()}, s.follow(ctx, m, wanted)
}

func (s *site) follow(ctx context.Context, m *machine, wanted provider.Machine) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.onExit(ctx, m.pid, func() {
		s.forget(wanted.Name, m)
		wanted.Changed()
	})
	if err != nil {
		return err
	}
	s.machines[wanted.Name] = m
	if err = s.steer(); err != nil {
		delete(s.machines, wanted.Name)
	}
	return err
}

// forget moves the endpoint away from a machine. Nil stands for whichever has the name.
func (s *site) forget(name string, m *machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.machines[name]; known != nil && (m == nil || m == known) {
		delete(s.machines, name)
		_ = s.steer() // it fails only for a machine that has ended too, which then steers again
	}
}

func (s *site) start(ctx context.Context, wanted provider.Machine) (r record, err error) {
	s.mu.Lock()
	unserved := s.front == nil
	s.mu.Unlock()
	if unserved && wanted.Command == boot.Worker {
		return r, provider.ErrWaiting
	}
	if err := s.halt(ctx, wanted.Name); err != nil { // an earlier start may have been cut off
		return r, err
	}
	args, err := s.prepare(ctx, wanted)
	if err != nil {
		return r, err
	}
	dir := s.machineDir(wanted.Name)
	err = s.inNewNamespace(wanted.Name, wanted.Command == boot.Server, func(address netip.Addr) error {
		r = record{Address: address, Boot: hostBoot()}
		if args = args.With("node-ip", address.String()); wanted.Command == boot.Server {
			args = args.With("advertise-address", address.String())
		}
		return runPinnace(ctx, dir, slices.Concat([]string{wanted.Command, "--detach"}, args)...)
	})
	if err != nil {
		return r, err
	}
	text, err := json.Marshal(r)
	return r, errors.Join(err, durable.WriteFile(recordFile(dir), text))
}

// prepare fills the machine's folder, and returns its arguments.
func (s *site) prepare(ctx context.Context, wanted provider.Machine) (boot.Args, error) {
	dir := datadir.Dir(s.machineDir(wanted.Name))
	if err := dir.Create(); err != nil {
		return nil, err
	}
	args, err := wanted.Install(string(dir))
	if err != nil {
		return nil, err
	}
	for _, archive := range wanted.ImageArchives {
		if err := runPinnace(ctx, string(dir), "image", "load", archive); err != nil {
			return nil, err
		}
	}
	args = args.Without("provider-id").With("provider-id", wanted.ProviderID).With("hostname-override", wanted.Name).With("runtime", "oci")
	switch {
	case wanted.Command == boot.Worker && dir.Joined(): // the folder knows the servers, and the token has expired
		return args[1:].Without("token", "ca-hash"), nil
	case wanted.Command == boot.Server && s.hasEtcd() && args.Value("store") == "":
		return s.withEtcd(args, string(dir))
	}
	return args, nil
}

// halt stops a machine's pods and process, and removes its link.
func (s *site) halt(ctx context.Context, name string) error {
	dir := s.machineDir(name)
	if !datadir.Dir(dir).Exists() {
		return nil
	}
	s.forget(name, nil)
	if err := os.Remove(recordFile(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := runPinnace(ctx, dir, "down"); err != nil {
		return err
	}
	s.mu.Lock()
	links := s.network
	s.mu.Unlock()
	if links == nil {
		links = s.newNetwork(netip.Prefix{})
	}
	return links.Detach(name)
}
