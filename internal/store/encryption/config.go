package encryption

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/apis/apiserver"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

// Config says how each resource is encrypted. The zero value encrypts nothing.
type Config struct {
	path  string
	rules []rule
}

// rule gives the keys of the resources that match. The first key writes, and all of them read.
type rule struct {
	resources schema.GroupResource
	keys      []key
}

// ReadConfig reads Kubernetes' EncryptionConfiguration from a file. No path means the zero Config.
func ReadConfig(path string) (Config, error) {
	if path == "" {
		return Config{}, nil
	}
	rules, err := readRules(path)
	if err != nil {
		// A parser quotes the text that it stumbles on, which may be a key.
		cause := regexp.MustCompile(`[A-Za-z0-9+/]{32,}=*|[A-Za-z0-9+/]{22}==`).ReplaceAllString(err.Error(), "[hidden]")
		return Config{}, fmt.Errorf("--encryption-provider-config %s: %s", path, cause)
	}
	return Config{path: path, rules: rules}, nil
}

func readRules(path string) ([]rule, error) {
	data, err := manifest.ReadSettings(path)
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // the caller names the path
	}
	var file apiserverv1.EncryptionConfiguration
	if err := yaml.UnmarshalStrict(data, &file); err != nil {
		return nil, err
	}
	if file.APIVersion != "apiserver.config.k8s.io/v1" || file.Kind != "EncryptionConfiguration" {
		return nil, errors.New("it must have apiVersion apiserver.config.k8s.io/v1 and kind EncryptionConfiguration")
	}
	if err := validate(&file); err != nil {
		return nil, err
	}
	var rules []rule
	for i, entry := range file.Resources {
		var keys []key
		for j, provider := range entry.Providers {
			more, err := keysOf(provider)
			if err != nil {
				return nil, fmt.Errorf("resources[%d].providers[%d]: %w", i, j, err)
			}
			keys = append(keys, more...)
		}
		for j, name := range entry.Resources {
			resources := schema.ParseGroupResource(name)
			switch at := slices.IndexFunc(rules, func(r rule) bool { return r.covers(resources) }); {
			case at < 0:
				rules = append(rules, rule{resources, keys})
			case rules[at].resources == resources:
				rules[at].keys = slices.Concat(rules[at].keys, keys)
			default:
				return nil, fmt.Errorf("resources[%d].resources[%d]: %q is masked by the earlier rule %q: move it above that one", i, j, name, rules[at].resources)
			}
		}
	}
	return rules, nil
}

func validate(file *apiserverv1.EncryptionConfiguration) error {
	for i, entry := range file.Resources {
		if j := slices.IndexFunc(entry.Providers, func(p apiserverv1.ProviderConfiguration) bool { return p.KMS != nil }); j >= 0 {
			return fmt.Errorf("resources[%d].providers[%d].kms: Pinnace has no KMS provider: use secretbox, aesgcm or aescbc", i, j)
		}
	}
	var config apiserver.EncryptionConfiguration
	if err := apiserverv1.Convert_v1_EncryptionConfiguration_To_apiserver_EncryptionConfiguration(file, &config, nil); err != nil {
		return err
	}
	faults := validation.ValidateEncryptionConfiguration(&config, false)
	for _, fault := range faults {
		fault.BadValue = field.OmitValueType{} // it may be a provider with its keys
	}
	return faults.ToAggregate()
}

func (r rule) covers(resource schema.GroupResource) bool {
	return r.resources == resource || r.resources.Resource == "*" && (r.resources.Group == "*" || r.resources.Group == resource.Group)
}

func (c Config) keysFor(resource schema.GroupResource) []key {
	for _, r := range c.rules {
		if r.covers(resource) {
			return r.keys
		}
	}
	return identityOnly
}

// label changes when the key that writes any resource does. It holds only names.
func (c Config) label() string {
	var label strings.Builder
	for _, r := range c.rules {
		fmt.Fprintf(&label, "%s=%s\n", r.resources, r.keys[0].prefix)
	}
	return label.String()
}
