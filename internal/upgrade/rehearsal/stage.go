package rehearsal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/pinnace-k8s/pinnace/internal/upgrade/check"
)

const parallelRequests = 8

// stage is one throw-away cluster, and what has gone wrong in it.
type stage struct {
	cluster   Cluster
	raw       rest.Interface
	objects   dynamic.Interface
	discovery discovery.DiscoveryInterface
	mapper    meta.RESTMapper

	mu       sync.Mutex
	problems []problem
	refused  map[*unstructured.Unstructured]bool
	leftOut  map[string]bool // kinds
	nodes    map[string]string
}

func newStage(cluster Cluster) (*stage, error) {
	config := dynamic.ConfigFor(cluster.RESTConfig())
	config.WarningHandler = rest.NoWarnings{}
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	raw, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	s := &stage{cluster: cluster, raw: raw, objects: dynamic.New(raw), refused: map[*unstructured.Unstructured]bool{}, leftOut: map[string]bool{}, nodes: map[string]string{}}
	if s.discovery, err = discovery.NewDiscoveryClientForConfig(cluster.RESTConfig()); err != nil {
		return nil, err
	}
	return s, s.discover()
}

func (s *stage) discover() error {
	groups, err := restmapper.GetAPIGroupResources(s.discovery)
	s.mapper = restmapper.NewDiscoveryRESTMapper(groups)
	return err
}

func (s *stage) record(obj check.Object, rule check.Rule, detail string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.problems = append(s.problems, problem{obj, rule, detail})
	if rule == check.Refused {
		s.refused[obj.Unstructured] = true
	}
}

func (s *stage) leaveOut(obj check.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leftOut[obj.GetKind()+" of "+obj.GetAPIVersion()] = true
}

func (s *stage) notes() (notes []string) {
	if len(s.leftOut) > 0 {
		notes = append(notes, "Not rehearsed, as the target has no definition of them in that version: "+strings.Join(slices.Sorted(maps.Keys(s.leftOut)), ", ")+".")
	}
	if len(s.nodes) == 0 {
		notes = append(notes, "Scheduling was not rehearsed, as there is no Node with allocatable resources.")
	}
	return notes
}

func (s *stage) settle(ctx context.Context) error {
	select {
	case <-s.cluster.Idle():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// create posts an object. The result's error is the cluster's answer, or a failure to ask.
func (s *stage) create(ctx context.Context, obj *unstructured.Unstructured, dryRun bool) (rest.Result, error) {
	kind := obj.GroupVersionKind()
	mapping, err := s.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return rest.Result{}, err
	}
	request := s.raw.Post().AbsPath(path.Join("/apis", obj.GetAPIVersion()))
	if kind.Group == "" {
		request.AbsPath("/api/v1")
	}
	if mapping.Scope == meta.RESTScopeNamespace {
		request.Namespace(namespaceOf(obj))
	} else {
		obj.SetNamespace("")
	}
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	body, err := json.Marshal(obj.Object)
	if err != nil {
		return rest.Result{}, err
	}
	result := request.Resource(mapping.Resource.Resource).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx)
	return result, result.Error()
}

// judge records an answer that refuses an object, and returns any other error.
func (s *stage) judge(obj check.Object, err error) error {
	var status apierrors.APIStatus
	switch {
	case err == nil || apierrors.IsAlreadyExists(err):
		return nil
	case errors.As(err, &status):
		s.record(obj, check.Refused, err.Error())
		return nil
	}
	return fmt.Errorf("%s: %w", obj.Place(), err)
}

func namespaceOf(obj metav1.Object) string {
	return cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)
}

func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
