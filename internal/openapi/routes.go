package openapi

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// operation is one method on one path, in terms that fit both versions of OpenAPI. Its fields are exported because a
// document's hash is taken of their JSON.
type operation struct {
	Path, Method     string
	ID, Tag          string
	Description      string
	Action           string // x-kubernetes-action; empty outside resources
	Kind             schema.GroupVersionKind
	Options          []string // definitions whose fields are the query parameters
	Omit             []string // fields of those that do not apply
	Body, Result     string   // definitions; an empty Result is text
	Codes            []int
	Consumes, Offers []string
}

const (
	jsonType     = "application/json"
	yamlType     = "application/yaml"
	protobufType = "application/vnd.kubernetes.protobuf"
)

// router lists the operations of kinds.
type router struct {
	release *release.Release
	names   map[schema.GroupVersionKind]string // of the built-in definitions
}

// route is a resource or a subresource.
type route struct {
	kind        *kinds.Kind
	subresource string
	object      schema.GroupVersionKind // what it reads and writes
	definition  string
}

func (r router) operations(kind *kinds.Kind) []operation {
	main := route{kind: kind, object: kind.GroupVersionKind(), definition: r.definition(kind, kind.Name)}
	all := main.collectionOperations(r.definition(kind, kind.ListName))
	all = append(all, main.objectOperations(kind.Verbs)...)
	add := func(subresource string, operations []operation) {
		if kind.Custom != nil || r.release.Serves(kind.GroupVersionResource(), subresource) {
			all = append(all, operations...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(kind.Subresources)) {
		add(name, route{kind, name, main.object, main.definition}.objectOperations(kind.Subresources[name].Verbs))
	}
	if kind.Scale != nil {
		scale := schema.GroupVersionKind{Group: "autoscaling", Version: "v1", Kind: "Scale"}
		add("scale", route{kind, "scale", scale, r.names[scale]}.objectOperations([]string{"get", "patch", "update"}))
	}
	for _, action := range kind.Actions {
		posted := route{kind, action.Resource, action.GroupVersionKind(), r.names[action.GroupVersionKind()]}
		add(action.Resource, []operation{posted.create(posted.objectPath())})
	}
	for _, stream := range kind.Streams {
		add(stream.Name, r.streamOperations(kind, stream))
	}
	return all
}

func (r router) definition(kind *kinds.Kind, name string) string {
	if kind.Custom != nil {
		return customDefinitionName(kind.GroupVersion.WithKind(name))
	}
	return r.names[kind.GroupVersion.WithKind(name)]
}

func (r route) collectionPath() string {
	if r.kind.Namespaced {
		return "namespaces/{namespace}/" + r.kind.Resource
	}
	return r.kind.Resource
}

func (r route) objectPath() string {
	return strings.TrimSuffix(r.collectionPath()+"/{name}/"+r.subresource, "/")
}

// operation fills in what all operations share. The ID is made of verb, group, version, middle, kind and subresource.
func (r route) operation(method, path, action, verb, middle, description string) operation {
	groupVersion := r.kind.GroupVersion
	if strings.Contains(path, "{namespace}") {
		middle += "Namespaced"
	}
	return operation{
		Path: "/" + groupVersionPath(groupVersion) + "/" + path, Method: method, Action: action, Kind: r.object,
		ID:  verb + title(tagOf(groupVersion.Group)) + title(groupVersion.Version) + middle + r.kind.Name + title(r.subresource),
		Tag: tagOf(groupVersion.Group) + "_" + groupVersion.Version, Description: description,
		Result: r.definition, Codes: []int{http.StatusOK}, Consumes: r.consumes(), Offers: r.offers(),
	}
}

func (r route) consumes() []string {
	if r.kind.Custom != nil {
		return r.offers()
	}
	return []string{"*/*"}
}

func (r route) offers() []string {
	if r.kind.Custom != nil {
		return []string{jsonType, yamlType}
	}
	return []string{jsonType, yamlType, protobufType}
}

// subject names the route in a description, as in "status of the specified Pod".
func (r route) subject(article string) string {
	noun := article + " " + r.kind.Name
	switch {
	case article != "a":
	case strings.EqualFold(r.kind.Name, r.kind.Resource): // a plural, such as Endpoints
		noun = r.kind.Name
	case strings.ContainsAny(r.kind.Name[:1], "AEIOU"):
		noun = "an " + r.kind.Name
	}
	if r.subresource == "" {
		return noun
	}
	return r.subresource + " of " + noun
}

func (r route) create(path string) operation {
	o := r.operation("post", path, "post", "create", "", "create "+r.subject("a"))
	o.Body, o.Options = r.definition, []string{metaDefinitions + "CreateOptions"}
	o.Codes = append(o.Codes, http.StatusCreated, http.StatusAccepted)
	return o
}

func (r route) collectionOperations(list string) []operation {
	var all []operation
	serves := func(verb string) bool { return slices.Contains(r.kind.Verbs, verb) }
	scopes := [][2]string{{r.collectionPath(), ""}}
	if r.kind.Namespaced {
		scopes = append(scopes, [2]string{r.kind.Resource, "ForAllNamespaces"})
	}
	watches := serves("watch") && r.kind.Custom == nil
	for _, scope := range scopes {
		if serves("list") {
			o := r.operation("get", scope[0], "list", "list", "", "list objects of kind "+r.kind.Name)
			o.ID, o.Result, o.Options = o.ID+scope[1], list, []string{metaDefinitions + "ListOptions"}
			if watches {
				o.Description = "list or watch objects of kind " + r.kind.Name
			}
			all = append(all, r.streamable(o))
		}
		if watches {
			all = append(all, r.watch(scope[0], "watchlist", "List"+scope[1], "individual changes to a list of "+r.kind.Name, "."))
		}
	}
	if watches {
		all = append(all, r.watch(r.objectPath(), "watch", "", "changes to an object of kind "+r.kind.Name,
			", filtered to a single item with the 'fieldSelector' parameter."))
	}
	if serves("create") {
		all = append(all, r.create(r.collectionPath()))
	}
	if serves("deletecollection") {
		o := r.operation("delete", r.collectionPath(), "deletecollection", "delete", "Collection", "delete collection of "+r.kind.Name)
		o.Body, o.Result = metaDefinitions+"DeleteOptions", metaDefinitions+"Status"
		o.Options, o.Omit = []string{o.Body, metaDefinitions + "ListOptions"}, []string{"allowWatchBookmarks", "watch"}
		all = append(all, o)
	}
	return all
}

func (r route) streamable(o operation) operation {
	if r.kind.Custom == nil {
		o.Offers = append(o.Offers, jsonType+";stream=watch", protobufType+";stream=watch")
	}
	return o
}

// watch describes the older form of a watch, which has a path of its own.
func (r route) watch(path, action, suffix, what, advice string) operation {
	o := r.operation("get", "watch/"+path, action, "watch", "",
		"watch "+what+". deprecated: use the 'watch' parameter with a list operation instead"+advice)
	o.ID, o.Result, o.Options = o.ID+suffix, metaDefinitions+"WatchEvent", []string{metaDefinitions + "ListOptions"}
	return r.streamable(o)
}

func (r route) objectOperations(verbs []string) []operation {
	var all []operation
	path, subject := r.objectPath(), r.subject("the specified")
	for _, verb := range verbs {
		var o operation
		switch verb {
		case "get":
			o = r.operation("get", path, "get", "read", "", "read "+subject)
		case "update":
			o = r.operation("put", path, "put", "replace", "", "replace "+subject)
			o.Body, o.Options = r.definition, []string{metaDefinitions + "UpdateOptions"}
			o.Codes = append(o.Codes, http.StatusCreated)
		case "patch":
			o = r.operation("patch", path, "patch", "patch", "", "partially update "+subject)
			o.Body, o.Options = metaDefinitions+"Patch", []string{metaDefinitions + "PatchOptions"}
			o.Consumes = []string{"application/json-patch+json", "application/merge-patch+json", "application/apply-patch+yaml"}
			if r.kind.Custom == nil {
				// kubectl apply chooses its patch type by this.
				o.Consumes = slices.Insert(o.Consumes, 2, "application/strategic-merge-patch+json")
				o.Codes = append(o.Codes, http.StatusCreated)
			}
		case "delete":
			o = r.operation("delete", path, "delete", "delete", "", "delete "+r.subject("a"))
			o.Body, o.Options = metaDefinitions+"DeleteOptions", []string{metaDefinitions + "DeleteOptions"}
			o.Codes = append(o.Codes, http.StatusAccepted)
			if !r.kind.ReturnDeleted {
				o.Result = metaDefinitions + "Status"
			}
		default:
			continue
		}
		all = append(all, o)
	}
	return all
}

func (r router) streamOperations(kind *kinds.Kind, stream kinds.Stream) []operation {
	target := route{kind: kind, subresource: stream.Name, object: kind.GroupVersion.WithKind(stream.Kind)}
	if stream.Kind == kind.Name { // a plain read, such as a pod's log
		o := target.objectOperations([]string{"get"})[0]
		o.Options, o.Offers = []string{r.definition(kind, kind.Name+title(stream.Name)+"Options")}, append([]string{"text/plain"}, o.Offers...)
		return []operation{o}
	}
	methods, suffixes := []string{"get", "post"}, map[string]string{"": ""}
	if stream.Name == "proxy" {
		methods, suffixes["/{path}"] = append(methods, "put", "patch", "delete", "head", "options"), "WithPath"
	}
	var all []operation
	for _, suffix := range slices.Sorted(maps.Keys(suffixes)) {
		for _, method := range methods {
			o := target.operation(method, target.objectPath()+suffix, "connect", "connect", title(method),
				"connect "+strings.ToUpper(method)+" requests to "+stream.Name+" of "+kind.Name)
			o.ID, o.Options, o.Offers = o.ID+suffixes[suffix], []string{r.definition(kind, stream.Kind)}, []string{"*/*"}
			all = append(all, o)
		}
	}
	return all
}

// discovery describes a path that only tells what is served.
func discovery(path, id, tag, description, result string) operation {
	formats := []string{jsonType, yamlType, protobufType}
	return operation{
		Path: "/" + path + "/", Method: "get", ID: id, Tag: tag, Description: description, Result: result,
		Codes: []int{http.StatusOK}, Consumes: formats, Offers: formats,
	}
}

func groupVersionPath(groupVersion schema.GroupVersion) string {
	if groupVersion.Group == "" {
		return "api/" + groupVersion.Version
	}
	return "apis/" + groupVersion.String()
}

// tagOf turns rbac.authorization.k8s.io into rbacAuthorization.
func tagOf(group string) string {
	if group == "" {
		return "core"
	}
	words := strings.FieldsFunc(strings.TrimSuffix(group, ".k8s.io"), func(r rune) bool { return r == '.' || r == '-' })
	for i := 1; i < len(words); i++ {
		words[i] = title(words[i])
	}
	return strings.Join(words, "")
}

func title(word string) string {
	if word == "" {
		return ""
	}
	return strings.ToUpper(word[:1]) + word[1:]
}
