package check

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

// Purpose says how much of a cluster is read.
type Purpose int

// A rehearsal also needs custom resources, and the kinds that no rule looks at.
const (
	ForChecking Purpose = iota
	ForRehearsing
)

var (
	// neverListed are of no use here, and listing the deprecated ones would show in the metric that is checked.
	neverListed      = []string{"events", "componentstatuses", "endpoints"}
	onlyForRehearsal = []string{"limitranges", "namespaces", "persistentvolumeclaims", "persistentvolumes", "resourcequotas", "services"}
)

// Server is what a live API server says of itself.
type Server struct {
	Version   Version
	IsPinnace bool
	// APIVersions are the built-in group versions that it serves.
	APIVersions []string
	// Gates has the state of each feature gate, if the metrics could be read.
	Gates map[string]bool

	listed    []schema.GroupVersionResource // each resource's best version
	requested []requestedAPI
}

// reader sends only GET requests, and none that the server would pass on to an aggregated server.
type reader struct {
	*Inventory
	raw     rest.Interface
	objects dynamic.Interface
}

// AddCluster reads a live cluster. It fails only if the cluster does not answer at all. Of Secrets it reads only the
// deployed Helm releases.
func (inv *Inventory) AddCluster(ctx context.Context, config *rest.Config, purpose Purpose) error {
	config = dynamic.ConfigFor(config)
	config.QPS, config.WarningHandler, config.WarningHandlerWithContext = -1, rest.NoWarnings{}, nil
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	raw, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return err
	}
	r := reader{Inventory: inv, raw: raw, objects: dynamic.New(raw)}
	var info version.Info
	var groups metav1.APIGroupList
	if err = r.get(ctx, "/version", &info); err == nil {
		err = r.get(ctx, "/apis", &groups)
	}
	if err != nil {
		return fmt.Errorf("cannot read the cluster at %s: %w; check that it runs, and the kubeconfig", config.Host, err)
	}
	inv.Server = &Server{Version: parseVersion(info.GitVersion), IsPinnace: strings.HasSuffix(info.GitVersion, "+pinnace")}
	if inv.Server.Version == 0 {
		return fmt.Errorf("the cluster at %s gives its version as %q, which is none of Kubernetes", config.Host, info.GitVersion)
	}
	r.readMetrics(ctx)
	r.readGroupVersion(ctx, schema.GroupVersion{Version: "v1"}, purpose)
	for _, group := range groups.Groups {
		// What the group "extensions" had is also in other groups.
		if !IsBuiltIn(group.Name) || group.Name == "extensions" {
			continue
		}
		for _, served := range group.Versions { // the best comes first
			r.readGroupVersion(ctx, schema.GroupVersion{Group: group.Name, Version: served.Version}, purpose)
		}
	}
	if purpose == ForRehearsing {
		r.readCustomResources(ctx)
	}
	return ctx.Err()
}

func (r reader) get(ctx context.Context, path string, into any) error {
	result := r.raw.Get().AbsPath(path).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	data, _ := result.Raw() // the same error
	return json.Unmarshal(data, into)
}

func (r reader) missed(what string, err error) {
	reason := err.Error()
	if apierrors.IsForbidden(err) {
		reason += "; grant that right, or check as a user who has it"
	}
	r.Unread = append(r.Unread, Gap{Place{Within: what}, reason})
}

func (r reader) readGroupVersion(ctx context.Context, groupVersion schema.GroupVersion, purpose Purpose) {
	root := "/apis"
	if groupVersion.Group == "" {
		root = "/api"
	}
	var served metav1.APIResourceList
	if err := r.get(ctx, path.Join(root, groupVersion.String()), &served); err != nil {
		r.missed("the API "+groupVersion.String(), err)
		return
	}
	r.Server.APIVersions = append(r.Server.APIVersions, groupVersion.String())
	for _, entry := range served.APIResources {
		resource := groupVersion.WithResource(entry.Name)
		known := slices.ContainsFunc(r.Server.listed, func(other schema.GroupVersionResource) bool { return other.GroupResource() == resource.GroupResource() })
		if known || !slices.Contains(entry.Verbs, "list") || slices.Contains(neverListed, entry.Name) ||
			purpose == ForChecking && slices.Contains(onlyForRehearsal, entry.Name) {
			continue
		}
		r.Server.listed = append(r.Server.listed, resource)
		var options metav1.ListOptions
		if entry.Kind == "Secret" {
			options.LabelSelector = helmSelector
		}
		r.list(ctx, resource, options)
	}
}

func (r reader) list(ctx context.Context, resource schema.GroupVersionResource, options metav1.ListOptions) {
	list, _, err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.objects.Resource(resource).List(ctx, options)
	}).List(ctx, options)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			r.Objects = append(r.Objects, Object{Unstructured: item.(*unstructured.Unstructured), Live: true})
			return nil
		})
	}
	if err != nil {
		r.missed("the cluster's "+resource.GroupResource().String(), err)
	}
}

// readCustomResources asks for each in the version in which it is stored, so that no conversion webhook is called.
func (r reader) readCustomResources(ctx context.Context) {
	for _, definition := range slices.Clone(r.Objects) {
		if !definition.Live || definition.GetKind() != "CustomResourceDefinition" {
			continue
		}
		spec, stored := definition.Object["spec"], textsAt(definition.Object, "status", "storedVersions")
		resource := schema.GroupVersionResource{Group: textAt(spec, "group"), Resource: textAt(spec, "names", "plural")}
		byWebhook := textAt(spec, "conversion", "strategy") == "Webhook"
		for _, v := range listAt(spec, "versions") {
			name := textAt(v, "name")
			if valueAt(v, "served") == true && (slices.Equal(stored, []string{name}) || !byWebhook && (resource.Version == "" || valueAt(v, "storage") == true)) {
				resource.Version = name
			}
		}
		if resource.Version != "" {
			r.list(ctx, resource, metav1.ListOptions{})
		} else if byWebhook {
			r.missed("the cluster's "+definition.GetName(), fmt.Errorf("they are stored as %s, so reading them would call their conversion webhook: "+
				"migrate them to one served version, and leave only that in status.storedVersions", strings.Join(stored, " and ")))
		}
	}
}
