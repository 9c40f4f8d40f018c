package openapi

import (
	"encoding/json"
	"strings"
	"sync"
	"weak"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/cel/openapi/resolver"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Resolver gives the schemas of kinds whole, with no references.
type Resolver struct {
	Release *release.Release

	mu       sync.Mutex
	unpacked weak.Pointer[builtIns] // large, and wanted only in bursts
}

type builtIns struct {
	definitions definitions
	names       map[schema.GroupVersionKind]string
}

// Resolve returns a kind's schema.
func (r *Resolver) Resolve(kind *kinds.Kind) (*spec.Schema, error) {
	known, err := r.builtIns()
	if err != nil {
		return nil, err
	}
	root := known.names[kind.GroupVersionKind()]
	var custom *spec.Schema
	if kind.Custom != nil {
		root = customDefinitionName(kind.GroupVersionKind())
		if custom, err = kind.Custom.Schema(false); err != nil {
			return nil, err
		}
	}
	return resolver.PopulateRefs(func(ref string) (*spec.Schema, bool) {
		name := strings.TrimPrefix(ref, v3Prefix)
		if custom != nil && name == root {
			return custom, true
		}
		var definition spec.Schema
		return &definition, json.Unmarshal(known.definitions[name], &definition) == nil
	}, v3Prefix+root)
}

func (r *Resolver) builtIns() (*builtIns, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.unpacked.Value(); known != nil {
		return known, nil
	}
	all, err := unpackDefinitions(r.Release)
	if err != nil {
		return nil, err
	}
	_, names := readMergeSchema(r.Release, "")
	known := &builtIns{definitions: all, names: names}
	r.unpacked = weak.Make(known)
	return known, nil
}
