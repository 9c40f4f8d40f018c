package check_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/manifest"
	"github.com/pinnace-k8s/pinnace/internal/reference"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/upgrade/check"
)

// readOnly fails the test for any request that is not a GET.
type readOnly struct {
	http.RoundTripper
	t *testing.T
}

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		r.t.Errorf("the check sent %s %s", request.Method, request.URL)
	}
	return r.RoundTripper.RoundTrip(request)
}

func checkCluster(t *testing.T, config *rest.Config, version string) *check.Report {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next, t} })
	report, err := check.Cluster(t.Context(), config, version)
	must(t, err)
	return report
}

func expect(t *testing.T, report *check.Report, status int, want ...string) {
	t.Helper()
	var got []string
	for _, f := range report.Findings {
		got = append(got, fmt.Sprintf("%s/%s %s:%s", f.Kind, f.Name, f.Rule, f.Severity))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) || report.Status() != status || status != check.StatusIncomplete && len(report.Unchecked) > 0 {
		must(t, report.WriteText(t.Output()))
		t.Errorf("got status %d and %q\nwant status %d and %q", report.Status(), got, status, want)
	}
}

func helmSecret(t *testing.T, revision int, status, manifests string) *corev1.Secret {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(t, errors.Join(json.NewEncoder(packer).Encode(map[string]any{"name": "shop", "version": revision, "manifest": manifests}), packer.Close()))
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("sh.helm.release.v1.shop.v", revision), Labels: map[string]string{"owner": "helm", "status": status}},
		Type:       "helm.sh/release.v1", Data: map[string][]byte{"release": []byte(base64.StdEncoding.EncodeToString(packed.Bytes()))},
	}
}

// plant creates the hazards, and returns the findings that they must give.
func plant(t *testing.T, config *rest.Config, isReal bool) (want []string) {
	clients := kubernetes.NewForConfigOrDie(config)
	groups, err := restmapper.GetAPIGroupResources(clients.Discovery())
	must(t, err)
	documents, err := manifest.Read([]string{"testdata/planted.yaml"})
	must(t, err)
	for _, document := range documents {
		obj, kind := document.Object, document.Object.GroupVersionKind()
		if obj.GetAnnotations()["only"] != "" && !isReal {
			continue
		}
		mapping, err := restmapper.NewDiscoveryRESTMapper(groups).RESTMapping(kind.GroupKind(), kind.Version)
		must(t, err)
		if mapping.Scope == meta.RESTScopeNamespace && obj.GetNamespace() == "" {
			obj.SetNamespace("default")
		}
		_, err = dynamic.NewForConfigOrDie(config).Resource(mapping.Resource).Namespace(obj.GetNamespace()).Create(t.Context(), obj, metav1.CreateOptions{})
		must(t, err)
		for finding := range strings.FieldsSeq(obj.GetAnnotations()["want"]) {
			want = append(want, kind.Kind+"/"+obj.GetName()+" "+finding)
		}
	}
	for i, status := range []string{"superseded", "deployed"} {
		chart := "---\n# Source: shop/a.yaml\napiVersion: flowcontrol.apiserver.k8s.io/v1beta3\nkind: PriorityLevelConfiguration\nmetadata: {name: " + status + "}\n"
		_, err = clients.CoreV1().Secrets("default").Create(t.Context(), helmSecret(t, i+1, status, chart), metav1.CreateOptions{})
		must(t, err)
	}
	return append(want, "PriorityLevelConfiguration/deployed removed-api:blocking", "FlowSchema/ removed-api:blocking",
		"KubeletConfiguration/ run-once:blocking", "ClusterConfiguration/ feature-gate:blocking")
}

// expectClean checks twice, as the first check must leave no trace that the second would find.
func expectClean(t *testing.T, config *rest.Config) {
	expect(t, checkCluster(t, config, "1.32"), check.StatusClear)
	expect(t, checkCluster(t, config, "1.32"), check.StatusClear)
	expect(t, checkCluster(t, config, "1.33"), check.StatusBlocked, "/ skipped-minor:blocking")
}

func TestHazardsPlantedInPinnace(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{Release: release.Options{Version: "1.31"}, SimNodes: 1})
	<-c.Idle()
	expectClean(t, c.RESTConfig())
	want := plant(t, c.RESTConfig(), false)
	<-c.Idle()
	expect(t, checkCluster(t, c.RESTConfig(), "1.32"), check.StatusBlocked, want...)
}

func startKubernetes131(t *testing.T, flags ...string) (*reference.Programs, *rest.Config) {
	programs := &reference.Programs{Bin: os.Getenv("REFERENCE_BIN_1_31"), Dir: t.TempDir()}
	if programs.Bin == "" {
		t.Skip("run by make test-reference, with REFERENCE_BIN_1_31")
	}
	t.Cleanup(programs.Stop)
	config, err := programs.StartAPI(t.Context(), flags...)
	must(t, err)
	return programs, config
}

func TestReferenceIsCleanAtFirst(t *testing.T) {
	programs, config := startKubernetes131(t)
	must(t, programs.StartControllers(programs.Kubeconfig()))
	clustertest.Eventually(t, func() error {
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().ServiceAccounts("default").Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	expectClean(t, config)
}

func TestReferenceShowsEveryPlantedHazard(t *testing.T) {
	_, config := startKubernetes131(t, "--runtime-config=resource.k8s.io/v1alpha3=true,coordination.k8s.io/v1alpha1=true",
		"--feature-gates=DynamicResourceAllocation=true,DRAControlPlaneController=true,CoordinatedLeaderElection=true")
	want := append(plant(t, config, true), "/ feature-gate:blocking")
	expect(t, checkCluster(t, config, "1.32"), check.StatusBlocked, want...)
}

func TestWhatMayNotBeReadIsNeverClean(t *testing.T) {
	t.Parallel()
	config, err := clustertest.Start(t, cluster.Config{}).RESTConfigFor("guest")
	must(t, err)
	report := checkCluster(t, config, "1.33")
	expect(t, report, check.StatusIncomplete)
	for _, what := range []string{"/metrics", "secrets", "nodes", "deployments.apps"} {
		if !slices.ContainsFunc(report.Unchecked, func(gap check.Gap) bool {
			return strings.HasSuffix(gap.Within, " "+what) && strings.Contains(gap.Reason, "forbidden")
		}) {
			t.Errorf("%s is not among %v", what, report.Unchecked)
		}
	}
}

func TestDeviceObjectsAndNewerNodesBlockADowngrade(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{SimNodes: 1})
	must(t, c.Clientset.Discovery().RESTClient().Post().AbsPath("/apis/resource.k8s.io/v1beta1/deviceclasses").SetHeader("Content-Type", "application/json").
		Body([]byte(`{"metadata": {"name": "gpu"}}`)).Do(t.Context()).Error())
	// The simulated node follows its server, but this one has a kubelet of its own.
	must(t, c.Clientset.Discovery().RESTClient().Post().AbsPath("/api/v1/nodes").SetHeader("Content-Type", "application/json").
		Body([]byte(`{"metadata": {"name": "other"}, "status": {"nodeInfo": {"kubeletVersion": "v1.32.3"}}}`)).Do(t.Context()).Error())
	<-c.Idle()
	expect(t, checkCluster(t, c.RESTConfig(), "1.33"), check.StatusClear)
	expect(t, checkCluster(t, c.RESTConfig(), "1.31"), check.StatusBlocked, "DeviceClass/gpu dra-downgrade:blocking", "Node/other node-skew:blocking")
}
