package pinnace_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinnace-k8s/pinnace"
	"github.com/pinnace-k8s/pinnace/pinnacetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func clientOf(cluster *pinnace.Cluster) *kubernetes.Clientset {
	return kubernetes.NewForConfigOrDie(cluster.RESTConfig())
}

// folderWith returns a folder that holds one manifest file.
func folderWith(t *testing.T, documents ...string) []string {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "objects.yaml"), []byte(strings.Join(documents, "\n---\n")), 0o600))
	return []string{dir}
}

func TestClustersInOneProcessKeepTheirOwnGatesAndObjects(t *testing.T) {
	with := pinnacetest.Start(t, pinnace.Config{Manifests: []string{"examples/demo/web.yaml"}})
	without := pinnacetest.Start(t, pinnace.Config{FeatureGates: map[string]bool{"ComponentStatusz": false}})
	for cluster, want := range map[*pinnace.Cluster]bool{with: true, without: false} {
		config, err := clientcmd.BuildConfigFromFlags("", pinnacetest.KubeconfigFile(t, cluster))
		check(t, err)
		api := kubernetes.NewForConfigOrDie(config).RESTClient()
		for _, path := range []string{"/statusz", "/apis/apps/v1/namespaces/default/deployments/web"} {
			if _, err := api.Get().AbsPath(path).DoRaw(t.Context()); (err == nil) != want {
				t.Errorf("%s: got %v, want it served: %t", path, err, want)
			}
		}
	}
}

func TestConfigsForUsersAndServiceAccountsHaveOnlyTheirRights(t *testing.T) {
	cluster := pinnacetest.Start(t, pinnace.Config{})
	for name, config := range map[string]*rest.Config{
		"ada":                                   must(cluster.RESTConfigForUser("ada", "team")),
		"system:serviceaccount:default:default": must(cluster.RESTConfigForServiceAccount(t.Context(), "default", "default")),
	} {
		api := kubernetes.NewForConfigOrDie(config)
		review, err := api.AuthenticationV1().SelfSubjectReviews().Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		check(t, err)
		if _, err := api.CoreV1().Secrets("default").List(t.Context(), metav1.ListOptions{}); review.Status.UserInfo.Username != name || !apierrors.IsForbidden(err) {
			t.Errorf("%s is taken for %s, and listing Secrets gives %v", name, review.Status.UserInfo.Username, err)
		}
	}
	if _, err := cluster.RESTConfigForServiceAccount(t.Context(), "default", "nobody"); !apierrors.IsNotFound(err) {
		t.Errorf("for a missing account: %v", err)
	}
}

const (
	widgetDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: widgets, kind: Widget}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: system, name: hooks, path: /convert}}}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}`
	widgetWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hooks}
webhooks:
- name: widgets.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: system, name: hooks, path: /validate}}
  rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]`
	// hookService is in a namespace that does not exist, as it is in a kubebuilder project.
	hookService = `{apiVersion: v1, kind: Service, metadata: {name: hooks, namespace: system}, spec: {ports: [{port: 443}]}}`
)

// refusing answers an admission or conversion review with its own name and the path.
func refusing(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			metav1.TypeMeta
			Request struct{ UID string }
		}
		_ = json.NewDecoder(r.Body).Decode(&review)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion":%q,"kind":%q,"response":{"uid":%q,"status":{"message":%[4]q},"result":{"message":%[4]q}}}`,
			review.APIVersion, review.Kind, review.Request.UID, name+" at "+r.URL.Path)
	}
}

func TestWebhooksCallTheHandlerOfTheirOwnCluster(t *testing.T) {
	folder := folderWith(t, widgetDefinition, widgetWebhook, hookService)
	prepared := pinnacetest.Start(t, pinnace.Config{CRDs: folder})
	check(t, prepared.ServeWebhooks(t.Context(), refusing("first"), folder...))
	fork := pinnacetest.Fork(t, prepared)
	check(t, fork.ServeWebhooks(t.Context(), refusing("second")))

	for name, cluster := range map[string]*pinnace.Cluster{"first": prepared, "second": fork} {
		for version, path := range map[string]string{"v1": "/validate", "v2": "/convert"} {
			widget := fmt.Appendf(nil, `{"apiVersion":"example.com/%s","kind":"Widget","metadata":{"name":"one"}}`, version)
			err := clientOf(cluster).RESTClient().Post().AbsPath("/apis/example.com", version, "widgets").Body(widget).Do(t.Context()).Error()
			if err == nil || !strings.Contains(err.Error(), name+" at "+path) {
				t.Errorf("creating a %s widget in the %s cluster: %v", version, name, err)
			}
		}
	}
}

func TestMistakenPathsAreRefused(t *testing.T) {
	folder := folderWith(t, hookService)
	if _, err := pinnace.Start(t.Context(), pinnace.Config{CRDs: folder}); err == nil || !strings.Contains(err.Error(), "no CustomResourceDefinition in") {
		t.Errorf("a folder with no definition: %v", err)
	}
	if err := pinnacetest.Start(t, pinnace.Config{}).ServeWebhooks(t.Context(), refusing("")); err == nil || !strings.Contains(err.Error(), "no webhook") {
		t.Errorf("a handler that nothing would call: %v", err)
	}
}

func TestAForkKeepsTimeAddressesAndPodsAndOutlivesItsOrigin(t *testing.T) {
	ctx := t.Context()
	service := func(name, ip string) *corev1.Service {
		return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{ClusterIP: ip, Ports: []corev1.ServicePort{{Port: 80}}}}
	}
	prepared := pinnacetest.Start(t, pinnace.Config{SimNodes: 2, Manifests: folderWith(t, webDeployment)})
	must(clientOf(prepared).CoreV1().Services("default").Create(ctx, service("taken", "10.96.0.77"), metav1.CreateOptions{}))
	check(t, prepared.Advance(ctx, 48*time.Hour))
	before := describePods(t, prepared)

	fork := pinnacetest.Fork(t, prepared)
	must(clientOf(prepared).CoreV1().Services("default").Create(ctx, service("later", "10.96.0.78"), metav1.CreateOptions{}))
	check(t, prepared.Close())
	check(t, fork.Settle(ctx))
	if after := describePods(t, fork); after != before || time.Until(fork.Now()) < 47*time.Hour {
		t.Errorf("the fork's time is %s, and its pods are\n%s\nwant\n%s", fork.Now(), after, before)
	}
	services := clientOf(fork).CoreV1().Services("default")
	if _, err := services.Create(ctx, service("again", "10.96.0.77"), metav1.CreateOptions{}); !apierrors.IsInvalid(err) {
		t.Errorf("an address that was taken before the fork: %v", err)
	}
	if _, err := services.Create(ctx, service("later", "10.96.0.78"), metav1.CreateOptions{}); err != nil {
		t.Errorf("a name and an address that the origin took after the fork: %v", err)
	}
}

// failedTest runs its clean-ups when told, and keeps its log.
type failedTest struct {
	testing.TB
	cleanUps []func()
	log      string
}

func (*failedTest) Failed() bool                      { return true }
func (f *failedTest) Cleanup(cleanUp func())          { f.cleanUps = append(f.cleanUps, cleanUp) }
func (f *failedTest) Logf(format string, args ...any) { f.log += fmt.Sprintf(format, args...) }

func TestAFailedTestLearnsOfWarningsAndUnreadyObjects(t *testing.T) {
	failed := &failedTest{TB: t}
	stuck := `{apiVersion: v1, kind: Pod, metadata: {name: stuck}, spec: {containers: [{name: a, image: a, envFrom: [{secretRef: {name: db}}]}]}}`
	cluster := pinnacetest.Start(failed, pinnace.Config{SimNodes: 1, Manifests: folderWith(t, webDeployment, stuck)})
	check(t, cluster.Settle(t.Context()))
	must(cluster.Inject(pinnace.Fault{Code: http.StatusInternalServerError}))
	for _, cleanUp := range failed.cleanUps {
		cleanUp()
	}
	for text, want := range map[string]bool{`Pod default/stuck: Failed: Error: secret "db" not found`: true, `The Secret "db" does not exist`: true, "web": false} {
		if strings.Contains(failed.log, text) != want {
			t.Errorf("want %q there: %t, in:\n%s", text, want, failed.log)
		}
	}
}

func TestSimulatedNodesHaveTheShapeOfTheConfig(t *testing.T) {
	cluster := pinnacetest.Start(t, pinnace.Config{
		SimNodes: 2, SimZones: []string{"a", "b"}, SimLabels: map[string]string{"disk": "ssd"},
		SimCapacity: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")},
		SimGPUs:     []pinnace.SimGPUs{{Model: "H100", Memory: "80Gi", Nodes: []string{"sim-1"}}},
	})
	node := must(clientOf(cluster).CoreV1().Nodes().Get(t.Context(), "sim-1", metav1.GetOptions{}))
	slice := must(clientOf(cluster).ResourceV1beta1().ResourceSlices().List(t.Context(), metav1.ListOptions{})).Items[0].Spec
	got := fmt.Sprintln(node.Labels[corev1.LabelTopologyZone], node.Labels["disk"], node.Status.Capacity.Cpu(), slice.NodeName, *slice.Devices[0].Basic.Attributes["model"].StringValue)
	if want := "b ssd 4 sim-1 H100\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
