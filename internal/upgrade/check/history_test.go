package check

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/scheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	aggregator "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/scheme"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

func lifecycleOf(goType reflect.Type, method string) Version {
	if found := reflect.New(goType).MethodByName("APILifecycle" + method); found.IsValid() {
		return Version(found.Call(nil)[1].Int())
	}
	return 0
}

func TestHistoryAgreesWithTheAPIModules(t *testing.T) {
	table, compared := newAPITable(), 0
	for _, known := range []*runtime.Scheme{scheme.Scheme, apiextensions.Scheme, aggregator.Scheme} {
		for kind, goType := range known.AllKnownTypes() {
			want := lifetime{lifecycleOf(goType, "Introduced"), lifecycleOf(goType, "Deprecated"), lifecycleOf(goType, "Removed")}
			if want == (lifetime{}) || strings.HasSuffix(kind.Kind, "List") || strings.HasSuffix(kind.Kind, "Options") || kind.Kind == "ConversionReview" {
				continue
			}
			compared++
			got, listed := table[kind]
			// The module dates some stable APIs later than they came.
			if want.removed == 0 && got.introduced < want.introduced {
				got.introduced, got.deprecated = want.introduced, want.deprecated
			}
			if !listed || got != want {
				t.Errorf("%s: the table has %v, and the module %v", kind, got, want)
			}
			if old, ok := reflect.New(goType).Interface().(interface {
				APILifecycleReplacement() schema.GroupVersionKind
			}); ok && !slices.Contains([]string{"Scale", "DeploymentRollback", "Endpoints"}, kind.Kind) {
				named := old.APILifecycleReplacement()
				if next, _ := table.replacement(kind, want.removed); next.Group != named.Group || isMoreMature(named, next) && table[named].existsIn(want.removed) {
					t.Errorf("%s: the advice is %s, and the module's %s", kind, next, named)
				}
			}
		}
	}
	if compared < 100 {
		t.Errorf("only %d kinds have lifecycle methods", compared)
	}
	modules, err := os.ReadFile("../../../go.mod")
	if match := regexp.MustCompile(`k8s\.io/api v0\.(\d+)`).FindSubmatch(modules); err != nil || string(match[1]) != strconv.Itoa(newestMinor) {
		t.Errorf("k8s.io/api is at %s (%v): bring newestMinor and the table up to date", match, err)
	}
}

func TestHistoryHasAllThatPinnaceServes(t *testing.T) {
	table := newAPITable()
	for version := range (&examination{}).knownGates().byVersion {
		r, err := release.New(release.Options{Version: version.String(), RuntimeConfig: map[string]string{"api/all": "true"}})
		if err != nil {
			t.Fatal(err)
		}
		for _, resource := range r.Resources() {
			if kind, known := table.kindOf(resource); !known || !table[kind].existsIn(version) {
				t.Errorf("%s serves %s, of which the table says %v", version, resource, table[kind])
			}
		}
	}
}
