package openapi

import (
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// outline is what goes into a document. It is cheap to make and to hash, which the document is not.
type outline struct {
	operations []operation
	custom     []*kinds.Kind
}

// outlines gives the v3 documents by path, such as "apis/apps/v1".
func (r router) outlines(served []*kinds.Kind) map[string]*outline {
	version := discovery("version", "getCodeVersion", "version", "get the code version", "io.k8s.apimachinery.pkg.version.Info")
	version.Consumes, version.Offers = []string{jsonType}, []string{jsonType}
	all := map[string]*outline{}
	begin := func(o operation) {
		if path := o.Path[1 : len(o.Path)-1]; all[path] == nil {
			all[path] = &outline{operations: []operation{o}}
		}
	}
	begin(version)
	begin(discovery("api", "getCoreAPIVersions", "core", "get available API versions", metaDefinitions+"APIVersions"))
	begin(discovery("apis", "getAPIVersions", "apis", "get available API versions", metaDefinitions+"APIGroupList"))
	for _, kind := range served {
		group, path := kind.GroupVersion.Group, groupVersionPath(kind.GroupVersion)
		if kind.Custom == nil {
			tag, version := tagOf(group), kind.GroupVersion.Version
			begin(discovery(path, "get"+title(tag)+title(version)+"APIResources", tag+"_"+version,
				"get available resources", metaDefinitions+"APIResourceList"))
			if group != "" {
				begin(discovery("apis/"+group, "get"+title(tag)+"APIGroup", tag, "get information of a group", metaDefinitions+"APIGroup"))
			}
		} else {
			if all[path] == nil {
				all[path] = &outline{}
			}
			all[path].custom = append(all[path].custom, kind)
		}
		all[path].operations = append(all[path].operations, r.operations(kind)...)
	}
	return all
}

// mergeOutlines gives the one v2 document.
func mergeOutlines(parts map[string]*outline) *outline {
	whole := &outline{}
	for _, path := range slices.Sorted(maps.Keys(parts)) {
		whole.operations = append(whole.operations, parts[path].operations...)
		whole.custom = append(whole.custom, parts[path].custom...)
	}
	return whole
}

// hash changes whenever the document does. The seed stands for the built-in definitions.
func (o *outline) hash(seed []byte) string {
	sum := sha512.New()
	sum.Write(seed)
	_ = json.NewEncoder(sum).Encode(o.operations) // plain data always encodes, and a hash takes every write
	for _, kind := range o.custom {
		fmt.Fprintln(sum, kind.Custom.Revision)
	}
	return fmt.Sprintf("%X", sum.Sum(nil))
}
