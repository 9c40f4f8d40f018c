// Package flagfile sets a command's flags from a YAML file.
package flagfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

// Apply sets each flag that a file names and the command line does not.
func Apply(flags *pflag.FlagSet, command, path string) error {
	data, err := manifest.ReadSettings(path)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	var settings map[string]yaml.Node
	if err := yaml.Unmarshal(data, &settings); err != nil {
		return fmt.Errorf("%s must map flag names to values: %w", path, err)
	}
	lines := map[*pflag.Flag]int{}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		value, flag := settings[name], flagNamed(flags, name)
		if flag == nil || flag.Name == "config" {
			return fmt.Errorf("%s:%d: %q is no setting: use the names that `%s --help` lists", path, value.Line, name, command)
		}
		if lines[flag] != 0 {
			return fmt.Errorf("%s:%d: line %d sets %s too: remove one", path, value.Line, lines[flag], flag.Name)
		}
		if lines[flag] = value.Line; flag.Changed || value.ShortTag() == "!!null" {
			continue
		}
		for _, text := range flagValues(&value) {
			if err := flags.Set(flag.Name, text); err != nil {
				return fmt.Errorf("%s:%d: %w", path, value.Line, err)
			}
		}
	}
	return nil
}

// flagNamed finds sim-nodes by simNodes too.
func flagNamed(flags *pflag.FlagSet, name string) (found *pflag.Flag) {
	plain := strings.NewReplacer("-", "", "_", "").Replace
	flags.VisitAll(func(flag *pflag.Flag) {
		if strings.EqualFold(plain(flag.Name), plain(name)) {
			found = flag
		}
	})
	return found
}

// flagValues spells a list as a repeated flag, and a map as KEY=VALUE,KEY=VALUE.
func flagValues(node *yaml.Node) []string {
	var values []string
	switch node.Kind {
	case yaml.AliasNode:
		return flagValues(node.Alias)
	case yaml.SequenceNode:
		for _, item := range node.Content {
			values = append(values, flagValues(item)...)
		}
	case yaml.MappingNode:
		var entries []string
		for i := 0; i < len(node.Content); i += 2 {
			entries = append(entries, node.Content[i].Value+"="+strings.Join(flagValues(node.Content[i+1]), ","))
		}
		values = []string{strings.Join(entries, ",")}
	}
	if len(values) == 0 {
		return []string{node.Value}
	}
	return values
}
