package workloads

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

var recordScaling = flag.String("record-scaling", "", "record what the throw-away Kubernetes of this kubeconfig does in testdata/horizontal. Its controller manager needs "+
	"--controllers=horizontalpodautoscaling,serviceaccount --horizontal-pod-autoscaler-sync-period=15s --horizontal-pod-autoscaler-downscale-stabilization=0s")

const scalingRecord = "testdata/horizontal/recorded-1.32.yaml"

// scalingCase is an entry of testdata/horizontal/cases.yaml, which explains the fields.
type scalingCase struct {
	Replicas *int32
	Pods     []scalingPod
	PodSpec  *corev1.PodSpec
	Values   map[string][]string
	Spec     json.RawMessage
	Rival    bool
}

type scalingPod string

func (p scalingPod) usage() []string {
	used, _, _ := strings.Cut(string(p), " ")
	return strings.FieldsFunc(used, func(r rune) bool { return r == '+' || r == '?' })
}

func podName(i int) string { return fmt.Sprint("web-", i) }

func readYAML(t *testing.T, file string, into any) {
	text, err := os.ReadFile(file)
	if err == nil {
		err = yaml.UnmarshalStrict(text, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// TestHorizontalScalingDecidesAsKubernetes compares the size, status and events after an autoscaler's first round.
func TestHorizontalScalingDecidesAsKubernetes(t *testing.T) {
	t.Parallel()
	var cases map[string]scalingCase
	readYAML(t, "testdata/horizontal/cases.yaml", &cases)
	now := time.Now()
	if *recordScaling != "" {
		recordScalingCases(t, cases, now)
		return
	}
	var want map[string][]string
	readYAML(t, scalingRecord, &want)
	c := clustertest.Start(t, cluster.Config{
		Clock: testingclock.NewFakeClock(now), Controllers: []string{"horizontalpodautoscaling", "serviceaccount"},
		ControllerOptions: controller.Options{Autoscaler: controller.AutoscalerOptions{DownscaleStabilization: new(time.Duration)}},
	})
	serveMetrics(t, c.Clientset, cases, now)
	for name, scaling := range cases {
		t.Run(name, func(t *testing.T) {
			s := scalingStage{t, c.Clientset, name, now}
			s.play(scaling)
			<-c.Idle()
			if got := s.outcome(); !slices.Equal(got, want[name]) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want[name], "\n"))
			}
		})
	}
}

func recordScalingCases(t *testing.T, cases map[string]scalingCase, now time.Time) {
	config, err := clientcmd.BuildConfigFromFlags("", *recordScaling)
	if err != nil {
		t.Fatal(err)
	}
	config.QPS = -1
	clientset := kubernetes.NewForConfigOrDie(config)
	serveMetrics(t, clientset, cases, now)
	var mu sync.Mutex
	var players sync.WaitGroup
	outcomes := map[string][]string{}
	for name, scaling := range cases {
		players.Go(func() {
			t.Run(name, func(t *testing.T) {
				s := scalingStage{t, clientset, name, now}
				s.play(scaling)
				time.Sleep(5 * time.Second) // Kubernetes cannot say when its events are written
				outcome := s.outcome()
				mu.Lock()
				defer mu.Unlock()
				outcomes[name] = outcome
			})
		})
	}
	players.Wait()
	text, err := yaml.Marshal(outcomes)
	if err := errors.Join(err, os.WriteFile(scalingRecord, text, 0o644)); err != nil {
		t.Fatal(err)
	}
}

type scalingStage struct {
	*testing.T
	kubernetes.Interface
	namespace string
	now       time.Time
}

func (s scalingStage) check(_ any, err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// play sets the case up, with no controller that would change it, and returns after the first round.
func (s scalingStage) play(c scalingCase) {
	ctx, labels := s.Context(), map[string]string{"app": "web"}
	s.check(s.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}, metav1.CreateOptions{}))
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}}
	s.check(nil, yaml.Unmarshal([]byte("containers: [{name: app, image: app, resources: {requests: {cpu: 100m, memory: 32Mi}}}]"), &template.Spec))
	if c.PodSpec != nil {
		template.Spec = *c.PodSpec
	}
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"}, Status: appsv1.DeploymentStatus{Replicas: int32(len(c.Pods))},
		Spec: appsv1.DeploymentSpec{Replicas: cmp.Or(c.Replicas, new(int32(len(c.Pods)))), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template},
	}
	s.check(s.AppsV1().Deployments(s.namespace).Create(ctx, deployment, metav1.CreateOptions{}))
	s.check(s.AppsV1().Deployments(s.namespace).UpdateStatus(ctx, deployment, metav1.UpdateOptions{}))
	for i, pod := range c.Pods {
		_, state, _ := strings.Cut(string(pod), " ")
		s.addPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: podName(i), Labels: labels, Finalizers: []string{"example.test/keep"}}, Spec: template.Spec}, state)
	}
	if c.Rival {
		s.addAutoscaler("rival", c.Spec)
	}
	s.addAutoscaler("web", c.Spec)
}

func (s scalingStage) addPod(pod *corev1.Pod, state string) {
	ago := func(d time.Duration) metav1.Time { return metav1.NewTime(s.now.Add(-d)) }
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: ago(time.Hour)}
	phase, started := corev1.PodRunning, ago(time.Hour)
	switch state {
	case "Pending", "Failed":
		phase, ready.Status = corev1.PodPhase(state), corev1.ConditionFalse
	case "never-ready":
		ready.Status = corev1.ConditionFalse
	case "no-longer-ready":
		ready.Status, ready.LastTransitionTime = corev1.ConditionFalse, ago(time.Minute)
	case "just-ready":
		started, ready.LastTransitionTime = ago(time.Minute), ago(10*time.Second)
	case "young":
		started, ready.LastTransitionTime = ago(time.Minute), ago(50*time.Second)
	}
	pods := s.CoreV1().Pods(s.namespace)
	clustertest.Eventually(s, func() error { // until the service account is there
		_, err := pods.Create(s.Context(), pod, metav1.CreateOptions{})
		return err
	})
	pod.Status = corev1.PodStatus{Phase: phase, StartTime: &started, Conditions: []corev1.PodCondition{ready}}
	s.check(pods.UpdateStatus(s.Context(), pod, metav1.UpdateOptions{}))
	if state == "deleted" {
		s.check(nil, pods.Delete(s.Context(), pod.Name, metav1.DeleteOptions{}))
	}
}

func (s scalingStage) addAutoscaler(name string, spec json.RawMessage) {
	hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: name}}
	hpa.Spec.ScaleTargetRef, hpa.Spec.MaxReplicas = autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, 20
	if spec != nil {
		s.check(nil, yaml.UnmarshalStrict(spec, &hpa.Spec))
	}
	autoscalers := s.AutoscalingV2().HorizontalPodAutoscalers(s.namespace)
	s.check(autoscalers.Create(s.Context(), hpa, metav1.CreateOptions{}))
	watch, err := autoscalers.Watch(s.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name, TimeoutSeconds: new(int64(clustertest.Patience.Seconds()))})
	s.check(nil, err)
	defer watch.Stop()
	for change := range watch.ResultChan() {
		if hpa, ok := change.Object.(*autoscalingv2.HorizontalPodAutoscaler); ok && len(hpa.Status.Conditions) > 0 {
			return
		}
	}
	s.Fatalf("autoscaler %s got no status", name)
}

func (s scalingStage) outcome() []string {
	deployment, deploymentErr := s.AppsV1().Deployments(s.namespace).Get(s.Context(), "web", metav1.GetOptions{})
	hpa, hpaErr := s.AutoscalingV2().HorizontalPodAutoscalers(s.namespace).Get(s.Context(), "web", metav1.GetOptions{})
	events, err := s.CoreV1().Events(s.namespace).List(s.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=web"})
	s.check(nil, errors.Join(deploymentErr, hpaErr, err))
	lines := []string{fmt.Sprintf("replicas %d, lastScaleTime %t", *deployment.Spec.Replicas, hpa.Status.LastScaleTime != nil)}
	for _, c := range hpa.Status.Conditions {
		lines = append(lines, fmt.Sprint(c.Type, "=", c.Status, " ", c.Reason, " - ", c.Message))
	}
	for _, e := range events.Items {
		lines = append(lines, fmt.Sprint(e.Source.Component, " ", e.Type, " ", e.Reason, " - ", e.Message))
	}
	hpa.Status.Conditions, hpa.Status.LastScaleTime = nil, nil
	rest, err := json.Marshal(hpa.Status)
	s.check(nil, err)
	// Kubernetes lists rivals in no fixed order.
	for i, line := range lines {
		lines[i] = strings.Replace(line, fmt.Sprintf("[%s/web %[1]s/rival]", s.namespace), fmt.Sprintf("[%s/rival %[1]s/web]", s.namespace), 1)
	}
	return append(lines, string(rest))
}
