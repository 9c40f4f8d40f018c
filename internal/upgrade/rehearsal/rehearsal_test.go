package rehearsal_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/upgrade/check"
	"github.com/pinnace-k8s/pinnace/internal/upgrade/rehearsal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tap records all that a rehearsal sends to its clusters, and may look at each before it is closed.
type tap struct {
	mu      sync.Mutex
	sent    bytes.Buffer
	inspect func(*rest.Config)
}

type tappedCluster struct {
	*cluster.Cluster
	*tap
	next http.RoundTripper
}

func (c tappedCluster) RESTConfig() *rest.Config {
	config := c.Cluster.RESTConfig()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tappedCluster{c.Cluster, c.tap, next} })
	return config
}

func (c tappedCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.GetBody != nil {
		body, _ := request.GetBody()
		c.mu.Lock()
		_, _ = io.Copy(&c.sent, body)
		c.mu.Unlock()
	}
	return c.next.RoundTrip(request)
}

func (c tappedCluster) Close() error {
	if c.inspect != nil {
		c.inspect(c.Cluster.RESTConfig())
	}
	return c.Cluster.Close()
}

// rehearse returns the rehearsal's own report.
func (p *tap) rehearse(t *testing.T, target check.Version, source *clustertest.Cluster, files string) *check.Report {
	var inventory check.Inventory
	report := &check.Report{Target: target}
	if files != "" {
		inventory.AddPath("-", strings.NewReader(files))
	}
	if source != nil {
		must(t, inventory.AddCluster(t.Context(), source.RESTConfig(), check.ForRehearsing))
		report.Source = inventory.Server.Version
	}
	report.Unchecked = inventory.Unread
	must(t, rehearsal.Rehearsal{Start: func(ctx context.Context, setup rehearsal.Setup) (rehearsal.Cluster, error) {
		c, err := cluster.Start(ctx, cluster.Config{Release: setup.Release, Controllers: setup.Controllers, DisableAdmission: setup.DisableAdmission})
		return tappedCluster{Cluster: c, tap: p}, err
	}}.Run(t.Context(), &inventory, report))
	must(t, report.WriteText(t.Output()))
	return report
}

// expect takes a name, a rule, a severity and a part of the message for each finding.
func expect(t *testing.T, report *check.Report, want ...string) {
	t.Helper()
	for _, f := range report.Findings {
		i := slices.IndexFunc(want, func(text string) bool {
			says, ok := strings.CutPrefix(text, fmt.Sprint(f.Name, " ", strings.TrimPrefix(string(f.Rule), "rehearsal-"), " ", f.Severity, " "))
			return ok && strings.Contains(f.Message, says)
		})
		if i < 0 {
			t.Errorf("unexpected: %+v", f)
			continue
		}
		want = slices.Delete(want, i, i+1)
	}
	if len(want) > 0 {
		t.Errorf("missing: %q", want)
	}
}

func sourceWith(t *testing.T, config cluster.Config, manifests string) *clustertest.Cluster {
	config.Apply = []string{filepath.Join(t.TempDir(), "source.yaml")}
	must(t, os.WriteFile(config.Apply[0], []byte(manifests), 0o600))
	c := clustertest.Start(t, config)
	<-c.Idle()
	return c
}

func testdata(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return string(data)
}

func TestFilesAreRefusedLoseFieldsWarnAndFindNoNode(t *testing.T) {
	t.Parallel()
	expect(t, new(tap).rehearse(t, 32, nil, testdata(t, "files.yaml")),
		"old refused blocking does not serve CronJob in batch/v1beta1",
		"invalid refused blocking spec.ports",
		"privileged refused blocking violates PodSecurity",
		"gated lost-field blocking spec.hostUsers",
		"gated lost-field blocking spec.resources",
		"gated lost-field blocking spec.containers[0].imagePullPolice",
		"pruned lost-field blocking spec.colour",
		"strict warning warning enforce-mountable-secrets",
		"huge unschedulable blocking Insufficient cpu",
	)
}

func TestOnlyWhatTheUpgradeChangesBlocksACluster(t *testing.T) {
	t.Parallel()
	config := cluster.Config{SimNodes: 2}
	config.Release.Version = "1.31"
	source := sourceWith(t, config, testdata(t, "cluster.yaml"))
	// A cordon is lifted after an upgrade. The label that a running pod needs is gone for good.
	for node, patch := range map[string]string{"sim-0": `{"spec": {"unschedulable": true}}`, "sim-1": `{"metadata": {"labels": {"kubernetes.io/hostname": "renamed"}}}`} {
		_, err := source.Clientset.CoreV1().Nodes().Patch(t.Context(), node, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		must(t, err)
	}
	report := new(tap).rehearse(t, 32, source, "")
	expect(t, report, "strict warning warning enforce-mountable-secrets", "stranded unschedulable warning The same goes for 1.31")
	if report.Status() != check.StatusClear {
		t.Errorf("got status %d", report.Status())
	}
}

func TestLiveObjectsLoseWhatTheTargetLacks(t *testing.T) {
	t.Parallel()
	source := sourceWith(t, cluster.Config{SimNodes: 1}, `{apiVersion: v1, kind: Pod, metadata: {name: pooled}, spec: {resources: {limits: {cpu: 1}}, containers: [{name: a, image: a}]}}`)
	expect(t, new(tap).rehearse(t, 31, source, ""), "pooled lost-field blocking spec.resources")
}

func TestNoWebhookOrAggregatedServerIsCalled(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	hooks := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer hooks.Close()
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hooks.Certificate().Raw}))
	manifests := strings.ReplaceAll(testdata(t, "hooks.yaml"), "HOOK", fmt.Sprintf("{url: %q, caBundle: %s}", hooks.URL, authority))
	source := sourceWith(t, cluster.Config{Controllers: []string{}}, manifests)

	// The hooks work: the source calls them for a write, and for a read in another version.
	const configMap = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}}`
	raw := source.Clientset.Discovery().RESTClient()
	for _, request := range []*rest.Request{
		raw.Post().AbsPath("/api/v1/namespaces/default/configmaps").SetHeader("Content-Type", "application/json").Body([]byte(configMap)),
		raw.Get().AbsPath("/apis/example.com/v2/widgets").MaxRetries(0),
	} {
		if request.Do(t.Context()); calls.Swap(0) == 0 {
			t.Fatalf("%s called no hook", request.URL())
		}
	}

	stored := &tap{inspect: func(config *rest.Config) {
		configs := kubernetes.NewForConfigOrDie(config).AdmissionregistrationV1()
		_, mutatingErr := configs.MutatingWebhookConfigurations().Get(t.Context(), "everything", metav1.GetOptions{})
		_, validatingErr := configs.ValidatingWebhookConfigurations().Get(t.Context(), "everything", metav1.GetOptions{})
		if mutatingErr == nil || validatingErr == nil {
			t.Error("the rehearsal has stored a webhook configuration")
		}
		services := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
		if _, err := dynamic.NewForConfigOrDie(config).Resource(services).Get(t.Context(), "v1.aggregated.example.com", metav1.GetOptions{}); err == nil {
			t.Error("the rehearsal has stored the APIService")
		}
	}}
	// Were the source's aggregated API asked, its missing server would leave something unchecked.
	report := stored.rehearse(t, 33, source, "{apiVersion: example.com/v2, kind: Widget, metadata: {name: converted}}")
	expect(t, report)
	if calls.Load() > 0 || len(report.Unchecked) > 0 || len(report.Notes) > 1 {
		t.Errorf("the hooks were called %d times; unchecked: %v; notes: %q", calls.Load(), report.Unchecked, report.Notes)
	}
	for _, name := range []string{"stored-widget", "converted", "everything", "v1.aggregated.example.com"} {
		if !strings.Contains(stored.sent.String(), name) {
			t.Errorf("%s was not rehearsed", name)
		}
	}
}

func TestNoSecretValueIsCopied(t *testing.T) {
	t.Parallel()
	const value = "hunter2-hunter2"
	encoded := base64.StdEncoding.EncodeToString([]byte(value))
	secrets := strings.NewReplacer("PLAIN", value, "ENCODED", encoded).Replace(testdata(t, "secrets.yaml"))
	var recorded tap
	report := recorded.rehearse(t, 33, sourceWith(t, cluster.Config{}, secrets),
		secrets+"---\n{apiVersion: v1, kind: Secret, metadata: {name: careless}, data: {a: "+value+"}}"+
			"\n---\n{apiVersion: v1, kind: Secret, metadata: {name: misspelt}, stringdata: {a: "+value+"}}")
	expect(t, report, "careless refused blocking base64", "misspelt lost-field blocking stringdata")
	must(t, report.WriteJSON(&recorded.sent))
	if all := recorded.sent.String(); strings.Contains(all, value) || strings.Contains(all, encoded) || !strings.Contains(all, "registry-login") {
		t.Errorf("want the Secrets without their values in %s", all)
	}
}
