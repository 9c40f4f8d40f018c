package pinnace

import (
	"fmt"
	"strings"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/faults"
)

// A Fault makes requests to the API fail or wait. A field that selects requests matches all if it is empty.
type Fault struct {
	// Verbs are those of RBAC: get, list, watch, create, update, patch, delete and deletecollection.
	Verbs []string
	// Resource is such as "pods", "deployments.apps" or "widgets.example.com/status". The group may be left out if
	// only one has the resource.
	Resource string
	// Namespace and Name are those in the request's path, so a create has no name.
	Namespace, Name string
	// User is the caller's name, such as "system:serviceaccount:default:operator".
	User string

	// Times is how many requests are hit. Zero means all, until the fault is removed.
	Times int
	// Delay holds each request up, in real time.
	Delay time.Duration
	// Code refuses each request with that HTTP status, such as http.StatusConflict. Zero lets it through.
	Code int
}

// Inject puts a fault in force until remove is called, which returns how many requests were hit. The built-in
// components are not affected.
func (c *Cluster) Inject(fault Fault) (remove func() (hits int), err error) {
	injected := faults.Fault{
		Verbs: fault.Verbs, Namespace: fault.Namespace, Name: fault.Name, User: fault.User, Times: fault.Times, Delay: fault.Delay, Code: fault.Code,
	}
	if fault.Resource != "" {
		var resource string
		resource, injected.Subresource, _ = strings.Cut(fault.Resource, "/")
		injected.Resource, err = c.running.FindResource(resource)
	}
	if err == nil {
		remove, err = c.faults.Inject(injected)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot inject the fault: %w", err)
	}
	return remove, nil
}

// DropWatches ends all open watches, and returns their number. To make their clients list again, first inject a Fault
// for the verb watch with the code http.StatusGone.
func (c *Cluster) DropWatches() int { return c.faults.DropWatches() }
