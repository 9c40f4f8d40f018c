package api

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions/customresource"
	"github.com/pinnace-k8s/pinnace/internal/registry/custom"
)

//go:generate go run generate.go sigs.k8s.io/cluster-api@v1.14.2

//go:embed definitions.json.gz
var packedDefinitions []byte

// VersionOf gives the version at which another provider's kind is served, or "" if it is not. It must not wait.
type VersionOf func(schema.GroupKind) string

// StandIns returns all the kinds of a management cluster.
func StandIns(versionOf VersionOf) ([]custom.StandIn, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packedDefinitions))
	if err != nil {
		return nil, err
	}
	var specs []apiextensionsv1.CustomResourceDefinitionSpec
	if err := json.NewDecoder(reader).Decode(&specs); err != nil {
		return nil, err
	}
	var standIns []custom.StandIn
	for _, spec := range specs {
		c := converter{forms: formsOf(spec.Names.Kind), versionOf: versionOf}
		standIns = append(standIns, standIn(spec, customresource.Native{Convert: c.convert, Default: setDefaults, Validate: c.validate, Warn: c.warn}))
	}
	for _, provider := range []Provider{Simulated, Local} {
		specs, err := provider.definitions()
		if err != nil {
			return nil, err
		}
		for _, spec := range specs {
			standIns = append(standIns, standIn(spec, customresource.Native{}))
		}
	}
	return standIns, nil
}

func standIn(spec apiextensionsv1.CustomResourceDefinitionSpec, native customresource.Native) custom.StandIn {
	schemas := map[string]*apiextensionsv1.JSONSchemaProps{}
	for i := range spec.Versions {
		version := &spec.Versions[i]
		schemas[version.Name], version.Schema = version.Schema.OpenAPIV3Schema, nil
	}
	spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}
	native.Schema = func(version string) (*apiextensionsv1.JSONSchemaProps, error) { return schemas[version], nil }
	return custom.StandIn{
		Definition: &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: spec.Names.Plural + "." + spec.Group}, Spec: spec},
		Native:     native,
	}
}
