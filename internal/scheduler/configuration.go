package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/manifest"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/plugins"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// Profiles list these two, whose work is part of the scheduler itself.
const (
	prioritySort  = "PrioritySort"
	defaultBinder = "DefaultBinder"
)

// ReadConfiguration reads a KubeSchedulerConfiguration file. Start checks what it says.
func ReadConfiguration(path string) (*configv1.KubeSchedulerConfiguration, error) {
	content, err := manifest.ReadSettings(path)
	if err != nil {
		return nil, fmt.Errorf("reading the scheduler configuration: %w", err)
	}
	configuration := &configv1.KubeSchedulerConfiguration{}
	if err := yaml.UnmarshalStrict(content, configuration); err != nil {
		return nil, fmt.Errorf("scheduler configuration %s: %w", path, err)
	}
	if want := configv1.SchemeGroupVersion.WithKind("KubeSchedulerConfiguration"); configuration.GroupVersionKind() != want {
		return nil, fmt.Errorf("scheduler configuration %s: it must have apiVersion %s and kind %s", path, want.GroupVersion(), want.Kind)
	}
	return configuration, nil
}

func (s *scheduler) configure(ctx context.Context) (err error) {
	configuration := cmp.Or(s.Configuration, &configv1.KubeSchedulerConfiguration{})
	if len(configuration.Extenders) > 0 {
		return errors.New("extenders are not supported: write the extender as a plugin, with the scheduling package")
	}
	s.warnOfProcessSettings(configuration)
	if s.backoff, err = backoffOf(configuration); err != nil {
		return err
	}
	if s.hinting = s.Release.Enabled("SchedulerQueueingHints"); !s.hinting {
		s.backoff.afterRejections = true
	}
	definitions, err := s.definitions()
	if err != nil {
		return err
	}
	specs := configuration.Profiles
	if len(specs) == 0 {
		specs = []configv1.KubeSchedulerProfile{{}}
	}
	s.profiles = map[string]*profile{}
	for _, spec := range specs {
		name := ptr.Deref(spec.SchedulerName, corev1.DefaultSchedulerName)
		if name == "" || s.profiles[name] != nil {
			return fmt.Errorf("schedulerName %q is empty or repeated: give each profile a name of its own", name)
		}
		spec.PercentageOfNodesToScore = cmp.Or(spec.PercentageOfNodesToScore, configuration.PercentageOfNodesToScore)
		if s.profiles[name], err = s.newProfile(ctx, name, spec, definitions); err != nil {
			return fmt.Errorf("profile %s: %w", name, err)
		}
	}
	return nil
}

func (s *scheduler) warnOfProcessSettings(c *configv1.KubeSchedulerConfiguration) {
	var none configv1.KubeSchedulerConfiguration
	for setting, set := range map[string]bool{
		"parallelism":               c.Parallelism != nil,
		"leaderElection":            c.LeaderElection != none.LeaderElection,
		"clientConnection":          c.ClientConnection != none.ClientConnection,
		"enableProfiling":           c.EnableProfiling != nil,
		"enableContentionProfiling": c.EnableContentionProfiling != nil,
		"delayCacheUntilActive":     c.DelayCacheUntilActive,
	} {
		if set {
			s.Log.Warn("this scheduler setting has no effect, because the scheduler is not a process of its own", "setting", setting)
		}
	}
}

func backoffOf(c *configv1.KubeSchedulerConfiguration) (backoff, error) {
	const day = 24 * 60 * 60
	first, longest := ptr.Deref(c.PodInitialBackoffSeconds, 1), ptr.Deref(c.PodMaxBackoffSeconds, 10)
	if first < 1 || longest < first || longest > day {
		return backoff{}, fmt.Errorf("podInitialBackoffSeconds is %d and podMaxBackoffSeconds is %d: both must be from 1 to %d, the first no greater than the second", first, longest, day)
	}
	return backoff{
		first: time.Duration(first) * time.Second, longest: time.Duration(longest) * time.Second,
		afterRejections: c.PodInitialBackoffSeconds != nil || c.PodMaxBackoffSeconds != nil,
	}, nil
}

// definitions lists the built-in plugins, and then the user's.
func (s *scheduler) definitions() ([]scheduling.Definition, error) {
	all := append(plugins.Defaults(plugins.Env{Client: s.Client, Release: s.Release, View: s.view, Announce: s.announceSoon}),
		scheduling.Definition{Name: "DefaultPreemption", New: plugins.WithArgs(s.newPreemption)},
		scheduling.Definition{Name: prioritySort, New: plugins.Plain(builtIn(queueSort))},
		scheduling.Definition{Name: defaultBinder, New: plugins.Plain(builtIn(bind))},
	)
	for _, added := range s.Plugins {
		taken := slices.ContainsFunc(all, func(d scheduling.Definition) bool { return d.Name == added.Name })
		if taken || added.Name == "" || added.Name == "*" || added.New == nil || added.Weight < 0 {
			return nil, fmt.Errorf("plugin %q needs a name of its own, a New function, and a weight that is not negative", added.Name)
		}
		all = append(all, added)
	}
	return all, nil
}
