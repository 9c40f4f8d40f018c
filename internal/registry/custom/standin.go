package custom

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions"
	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions/customresource"
)

// StandIn is a custom resource that is served with no stored definition. A stored one of the same name takes its place,
// and its objects, for as long as it exists.
type StandIn struct {
	// Definition has no schemas.
	Definition *apiextensions.Definition
	Native     customresource.Native
}

// withdraw stops serving a definition's kinds, and serves its stand-in if it has one.
func (s *server) withdraw(name string) {
	for _, standIn := range s.StandIns {
		if d := standIn.Definition; d.Name == name {
			s.standInsRemoved[name] = make(chan struct{})
			served, _ := customresource.Kinds(customresource.Config{
				Release: s.Release, Definition: d, Names: d.Spec.Names, Removed: s.standInsRemoved[name], Native: standIn.Native,
			})
			s.Registry.SetCustomKinds(name, served)
			return
		}
	}
	s.Registry.SetCustomKinds(name, nil)
}

// dismissStandIn ends the watches of a stand-in whose place has been taken.
func (s *server) dismissStandIn(name string) {
	if removed := s.standInsRemoved[name]; removed != nil {
		close(removed)
		delete(s.standInsRemoved, name)
	}
}

// WithSchema gives all versions one schema in YAML, which is read on first use.
func WithSchema(text string) customresource.Native {
	return customresource.Native{Schema: func(string) (*apiextensionsv1.JSONSchemaProps, error) {
		schema := &apiextensionsv1.JSONSchemaProps{}
		return schema, yaml.Unmarshal([]byte(text), schema)
	}}
}
