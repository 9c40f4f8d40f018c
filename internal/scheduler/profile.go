package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// profile is the set of plugins that places the pods with one schedulerName.
type profile struct {
	name              string
	at                map[point][]*plugin
	guards            []*plugin
	percentageOfNodes int // 0 means that it depends on the cluster's size
	events            *events.Recorder
}

// plugin is a plugin at one point of one profile.
type plugin struct {
	name   string
	impl   scheduling.Plugin
	hinter scheduling.Hinter // or nil
	weight int64
}

// point is an extension point, by its name in a configuration.
type point string

const (
	preEnqueue point = "preEnqueue"
	queueSort  point = "queueSort"
	filter     point = "filter"
	postFilter point = "postFilter"
	score      point = "score"
	reserve    point = "reserve"
	preBind    point = "preBind"
	bind       point = "bind"
)

// builtIn stands for a plugin whose work at a point is part of the scheduler.
type builtIn point

func is[T any](impl scheduling.Plugin) bool {
	_, ok := impl.(T)
	return ok
}

// extension joins a point to its part of a configuration.
type extension struct {
	point   point
	set     configv1.PluginSet
	extends func(scheduling.Plugin) bool
}

func extensions(spec *configv1.Plugins) []extension {
	marks := func(p point) func(scheduling.Plugin) bool {
		return func(impl scheduling.Plugin) bool { marker, _ := impl.(builtIn); return marker == builtIn(p) }
	}
	return []extension{
		{preEnqueue, spec.PreEnqueue, is[scheduling.Gate]},
		{queueSort, spec.QueueSort, marks(queueSort)},
		{filter, spec.Filter, is[scheduling.Filter]},
		{postFilter, spec.PostFilter, is[scheduling.PostFilter]},
		{score, spec.Score, is[scheduling.Scorer]},
		{reserve, spec.Reserve, is[scheduling.Reserver]},
		{preBind, spec.PreBind, is[scheduling.PreBinder]},
		{bind, spec.Bind, marks(bind)},
	}
}

// toolbox makes each of a profile's plugins when it is first named.
type toolbox struct {
	ctx         context.Context
	definitions []scheduling.Definition
	args        map[string]json.RawMessage
	made        map[string]scheduling.Plugin
}

func (t *toolbox) definition(name string) (scheduling.Definition, error) {
	var names []string
	for _, d := range t.definitions {
		if names = append(names, d.Name); d.Name == name {
			return d, nil
		}
	}
	return scheduling.Definition{}, fmt.Errorf("there is no plugin %q: choose from %s", name, strings.Join(names, ", "))
}

func (t *toolbox) plugin(entry configv1.Plugin) (*plugin, error) {
	d, err := t.definition(entry.Name)
	if err != nil {
		return nil, err
	}
	if ptr.Deref(entry.Weight, 0) < 0 {
		return nil, fmt.Errorf("plugin %s: its weight must not be negative", d.Name)
	}
	if t.made[d.Name] == nil {
		if t.made[d.Name], err = d.New(t.ctx, t.args[d.Name]); err != nil {
			return nil, fmt.Errorf("plugin %s: %w", d.Name, err)
		}
	}
	p := &plugin{name: d.Name, impl: t.made[d.Name], weight: int64(max(ptr.Deref(entry.Weight, 0), 1))}
	p.hinter, _ = p.impl.(scheduling.Hinter)
	return p, nil
}

// resolve applies one set of a configuration to the plugins that it would have otherwise. An enabled plugin keeps
// its place if it has one, and else goes last.
func (t *toolbox) resolve(inherited []configv1.Plugin, set configv1.PluginSet) (plugins []*plugin, err error) {
	entries := slices.DeleteFunc(slices.Clone(inherited), func(entry configv1.Plugin) bool { return disables(set, entry.Name) })
	for _, entry := range set.Enabled {
		if i := slices.IndexFunc(entries, func(other configv1.Plugin) bool { return other.Name == entry.Name }); i >= 0 {
			entries[i] = entry
		} else {
			entries = append(entries, entry)
		}
	}
	for _, entry := range entries {
		p, err := t.plugin(entry)
		if err != nil {
			return nil, err
		}
		plugins = append(plugins, p)
	}
	return plugins, nil
}

func disables(set configv1.PluginSet, name string) bool {
	return slices.ContainsFunc(set.Disabled, func(entry configv1.Plugin) bool { return entry.Name == name || entry.Name == "*" })
}

func (s *scheduler) newProfile(ctx context.Context, name string, spec configv1.KubeSchedulerProfile, definitions []scheduling.Definition) (*profile, error) {
	p := &profile{
		name: name, at: map[point][]*plugin{}, percentageOfNodes: int(ptr.Deref(spec.PercentageOfNodesToScore, 0)),
		events: events.NewRecorder(s.Client, s.Queues, s.Clock, corev1.EventSource{Component: name}),
	}
	if p.percentageOfNodes < 0 || p.percentageOfNodes > 100 {
		return nil, fmt.Errorf("percentageOfNodesToScore is %d: it must be from 0 to 100", p.percentageOfNodes)
	}
	tools := &toolbox{ctx: ctx, definitions: definitions, args: map[string]json.RawMessage{}, made: map[string]scheduling.Plugin{}}
	for _, config := range spec.PluginConfig {
		if _, err := tools.definition(config.Name); err != nil {
			return nil, fmt.Errorf("pluginConfig: %w", err)
		}
		if _, repeated := tools.args[config.Name]; repeated {
			return nil, fmt.Errorf("pluginConfig has two entries for %s: merge them", config.Name)
		}
		tools.args[config.Name] = config.Args.Raw
	}
	sets := cmp.Or(spec.Plugins, &configv1.Plugins{})
	if err := p.populate(tools, sets); err != nil {
		return nil, err
	}
	if len(p.at[queueSort]) == 0 || len(p.at[bind]) == 0 {
		return nil, fmt.Errorf("%s and %s cannot be replaced: enable both", prioritySort, defaultBinder)
	}
	return p, s.checkMergedPoints(p, tools, sets)
}

func (p *profile) populate(tools *toolbox, sets *configv1.Plugins) error {
	var defaults []configv1.Plugin
	for _, d := range tools.definitions {
		defaults = append(defaults, configv1.Plugin{Name: d.Name, Weight: new(d.Weight)})
	}
	everywhere, err := tools.resolve(defaults, sets.MultiPoint)
	if err != nil {
		return err
	}
	for _, candidate := range everywhere {
		if is[scheduling.PreemptionGuard](candidate.impl) {
			p.guards = append(p.guards, candidate)
		} else if !slices.ContainsFunc(extensions(sets), func(e extension) bool { return e.extends(candidate.impl) }) {
			return fmt.Errorf("plugin %s implements none of the interfaces of the scheduling package: check its methods' signatures", candidate.name)
		}
	}
	for _, e := range extensions(sets) {
		var inherited []configv1.Plugin
		for _, candidate := range everywhere {
			if e.extends(candidate.impl) {
				inherited = append(inherited, configv1.Plugin{Name: candidate.name, Weight: new(int32(candidate.weight))})
			}
		}
		if p.at[e.point], err = tools.resolve(inherited, e.set); err != nil {
			return fmt.Errorf("%s: %w", e.point, err)
		}
		for _, member := range p.at[e.point] {
			if !e.extends(member.impl) {
				return fmt.Errorf("plugin %s does not extend %s: remove it from that list", member.name, e.point)
			}
		}
	}
	return nil
}

// checkMergedPoints covers the points of Kubernetes that are part of another here, and the names that a profile
// disables in vain.
func (s *scheduler) checkMergedPoints(p *profile, tools *toolbox, sets *configv1.Plugins) error {
	if len(sets.PlacementGenerate.Enabled)+len(sets.PlacementScore.Enabled)+len(sets.PodGroupPostFilter.Enabled) > 0 {
		return errors.New("the extension points for pod groups are not supported: remove them")
	}
	all := []configv1.PluginSet{sets.MultiPoint}
	for _, e := range extensions(sets) {
		all = append(all, e.set)
	}
	for _, merged := range []struct {
		name string
		set  configv1.PluginSet
		into point
	}{{"preFilter", sets.PreFilter, filter}, {"preScore", sets.PreScore, score}, {"permit", sets.Permit, preBind}, {"postBind", sets.PostBind, reserve}} {
		all = append(all, merged.set)
		runs := func(name string) bool {
			return slices.ContainsFunc(p.at[merged.into], func(member *plugin) bool { return member.name == name })
		}
		for _, entry := range merged.set.Enabled {
			if _, err := tools.definition(entry.Name); err != nil {
				return fmt.Errorf("%s: %w", merged.name, err)
			}
		}
		if slices.ContainsFunc(merged.set.Enabled, func(entry configv1.Plugin) bool { return !runs(entry.Name) }) ||
			slices.ContainsFunc(p.at[merged.into], func(member *plugin) bool { return disables(merged.set, member.name) }) {
			s.Log.Warn(fmt.Sprintf("%s is part of %s in this scheduler, and only the list for %[2]s takes effect", merged.name, merged.into), "profile", p.name)
		}
	}
	for _, set := range all {
		for _, entry := range set.Disabled {
			if _, err := tools.definition(entry.Name); err != nil && entry.Name != "*" {
				s.Log.Warn("a scheduler profile disables a plugin that does not exist", "profile", p.name, "plugin", entry.Name)
			}
		}
	}
	return nil
}
