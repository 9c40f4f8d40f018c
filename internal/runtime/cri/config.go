// Package cri runs pods in containerd, through CRI v1. What it knows of a pod it keeps in containerd, as labels and
// annotations, so any later process can take over. It never lists or touches a pod without this node's label.
package cri

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/network"
)

// DefaultEndpoint is where containerd listens unless it is told otherwise.
const DefaultEndpoint = "unix:///run/containerd/containerd.sock"

// The runtime's files, in the node's folder:
//
//	cri/binding.json          which containerd the node uses
//	cri/00-pinnace.conflist   a CNI configuration that fits the node, for the user to install
//	cri/addresses/            the pod addresses that are taken, under that configuration
const (
	stateDir     = "cri"
	bindingFile  = "binding.json"
	addressesDir = "addresses"
)

// ErrInUse means that the node cannot change its runtime now.
var ErrInUse = errors.New("this node's pods run in the containerd")

// Config configures the runtime.
type Config struct {
	// Dir is the node's folder. Only one process may have a runtime open on it.
	Dir string
	// Endpoint is containerd's socket, as a path or as unix://PATH. Empty means the one that the folder used last,
	// or else DefaultEndpoint.
	Endpoint string
	// PodRange is where the node finds a free subnet for its pods.
	PodRange netip.Prefix
	// Placement is set if the node is one of several machines.
	Placement network.Placement
	// Warn receives sentences for the user, about what hinders pods without stopping them.
	Warn func(message string)
}

// A Binding ties a node's folder to a containerd.
type Binding struct {
	// Endpoint is empty if the node does not use containerd.
	Endpoint string
	// Active means that the node may have pods there.
	Active bool
}

func bindingPath(dir string) string { return filepath.Join(dir, stateDir, bindingFile) }

// ReadBinding returns what the last Open or Teardown of a node's folder has left.
func ReadBinding(dir string) (b Binding, err error) {
	content, err := os.ReadFile(bindingPath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return b, nil
	} else if err == nil {
		err = json.Unmarshal(content, &b)
	}
	if err != nil {
		return b, fmt.Errorf("cannot tell which containerd the node uses: %w; repair or delete %s", err, bindingPath(dir))
	}
	return b, nil
}

func (b Binding) write(dir string) error {
	content, err := json.Marshal(b)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, stateDir), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(bindingPath(dir), content)
}

// Unbind frees a node's folder for another runtime, unless it may have pods in containerd.
func Unbind(dir string) error {
	b, err := ReadBinding(dir)
	if err != nil {
		return err
	}
	if b.Active {
		return b.inUse()
	}
	return os.RemoveAll(filepath.Join(dir, stateDir))
}

func (b Binding) inUse() error {
	return fmt.Errorf("%w at %s: start with --runtime cri and that endpoint, or stop them with `pinnace down`", ErrInUse, b.Endpoint)
}
