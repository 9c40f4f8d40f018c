// Package rehearsal tries an inventory on a throw-away cluster of the target version. It has no connection to the
// source cluster, stores nothing that would make a cluster call out, and sends no Secret's values.
package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/upgrade/check"
)

// Cluster is a running cluster.
type Cluster interface {
	RESTConfig() *rest.Config
	// Idle closes once the scheduler has nothing left to do.
	Idle() <-chan struct{}
	Close() error
}

// Setup describes the cluster that a rehearsal needs. It is in memory, and has no nodes.
type Setup struct {
	Release          release.Options
	Controllers      []string
	DisableAdmission []string
}

// Rehearsal holds what does not come from the inventory.
type Rehearsal struct {
	// Start starts a cluster.
	Start func(context.Context, Setup) (Cluster, error)
	// FeatureGates and RuntimeConfig are set in the target, on top of what the source cluster has chosen.
	FeatureGates  map[string]bool
	RuntimeConfig map[string]string
}

// Run adds to the report what the target refuses, drops, warns of or cannot schedule.
func (r Rehearsal) Run(ctx context.Context, inventory *check.Inventory, report *check.Report) error {
	options := optionsFor(report.Target, inventory.Server)
	maps.Copy(options.FeatureGates, r.FeatureGates)
	maps.Copy(options.RuntimeConfig, r.RuntimeConfig)
	if _, err := release.New(options); err != nil {
		return fmt.Errorf("cannot rehearse: %w", err)
	}
	after, err := r.perform(ctx, options, inventory.Objects)
	if err != nil {
		return err
	}
	before, err := r.baseline(ctx, inventory, after)
	if err != nil {
		return err
	}
	for _, p := range after.problems {
		p.addTo(report, before[p.key()])
	}
	report.Notes = append(report.Notes, after.notes()...)
	report.Sort()
	return nil
}

// baseline is what goes wrong with the live objects in their own version, and so is not the upgrade's doing.
func (r Rehearsal) baseline(ctx context.Context, inventory *check.Inventory, after *stage) (map[problemKey]bool, error) {
	if !slices.ContainsFunc(after.problems, func(p problem) bool { return p.object.Live }) {
		return nil, nil
	}
	options := optionsFor(inventory.Server.Version, inventory.Server)
	if !isValid(options) {
		return nil, nil
	}
	before, err := r.perform(ctx, options, slices.DeleteFunc(slices.Clone(inventory.Objects), func(o check.Object) bool { return !o.Live }))
	if err != nil {
		return nil, err
	}
	known := map[problemKey]bool{}
	for _, p := range before.problems {
		known[p.key()] = true
	}
	return known, nil
}

func (r Rehearsal) perform(ctx context.Context, options release.Options, objects []check.Object) (*stage, error) {
	cluster, err := r.Start(ctx, Setup{
		Release:     options,
		Controllers: []string{"scheduler"},
		// These wait for a controller or a kubelet, or look up objects that files need not have.
		DisableAdmission: []string{"ServiceAccount", "TaintNodesByCondition", "Priority", "RuntimeClass"},
	})
	if err != nil {
		return nil, fmt.Errorf("cannot start Kubernetes %s for the rehearsal: %w", options.Version, err)
	}
	s, err := newStage(cluster)
	if err == nil {
		err = s.load(ctx, objects)
	}
	if err == nil {
		err = s.place(ctx, objects)
	}
	if err = errors.Join(err, cluster.Close()); err != nil {
		return nil, fmt.Errorf("the rehearsal on Kubernetes %s failed: %w", options.Version, err)
	}
	return s, nil
}

// optionsFor carries the source's gates and optional APIs over to a version, as far as that has them.
func optionsFor(version check.Version, source *check.Server) release.Options {
	name := version.String()
	options := release.Options{
		Version: name, UpstreamDefaults: source == nil || !source.IsPinnace, FeatureGates: map[string]bool{}, RuntimeConfig: map[string]string{},
	}
	if source == nil {
		return options
	}
	for gate, on := range source.ChosenGates() {
		if isValid(release.Options{Version: name, FeatureGates: map[string]bool{gate: on}}) {
			options.FeatureGates[gate] = on
		}
	}
	for _, api := range source.APIVersions {
		optional := strings.Contains(api, "alpha") || strings.Contains(api, "beta")
		if optional && isValid(release.Options{Version: name, RuntimeConfig: map[string]string{api: "true"}}) {
			options.RuntimeConfig[api] = "true"
		}
	}
	return options
}

func isValid(options release.Options) bool {
	_, err := release.New(options)
	return err == nil
}
