package view

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

func randomPod(random *rand.Rand) *corev1.Pod {
	pick := func(prefix string, n int) string { return fmt.Sprint(prefix, random.IntN(n)) }
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: types.UID(pick("p", 40)), Namespace: pick("ns", 2), Labels: map[string]string{"app": pick("a", 3), pick("k", 2): "x"}},
		Spec: corev1.PodSpec{NodeName: pick("n", 4), Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(random.Int64N(900), resource.DecimalSI)},
		}}}},
	}
	if random.IntN(4) == 0 {
		pod.DeletionTimestamp = &metav1.Time{}
	}
	if random.IntN(2) == 0 {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: "zone", LabelSelector: []*metav1.LabelSelector{nil, {}, {MatchLabels: map[string]string{"app": "a0"}}}[random.IntN(3)]},
		}}}
	}
	return pod
}

func byName(counts Counts) map[string]int {
	named := map[string]int{}
	for node, count := range counts {
		named[node.Pods[0].Spec.NodeName] += count
	}
	return named
}

func TestKeptSumsEqualARecount(t *testing.T) {
	random, v, pods := rand.New(rand.NewPCG(1, 2)), New(), map[types.UID]*corev1.Pod{}
	selectors := []string{"", "app=a1", "app in (a0,a2)", "app=a0,k0", "app!=a1,!k1"}
	probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns0", Labels: map[string]string{"app": "a1"}}}
	for step := range 3000 {
		switch pod := randomPod(random); random.IntN(8) {
		case 0:
			v.SetNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: pod.Spec.NodeName, Labels: pod.Labels}})
		case 1:
			v.RemoveNode(pod.Spec.NodeName)
		case 2, 3:
			v.Remove(pod.UID)
			delete(pods, pod.UID)
		default:
			v.Place(NewPod(pod))
			pods[pod.UID] = pod
		}
		// One more query that is never asked again, so that counters are dropped along the way.
		v.Count(Query{Selector: labels.SelectorFromSet(labels.Set{"step": fmt.Sprint(step)})})

		selector, err := labels.Parse(selectors[random.IntN(len(selectors))])
		if err != nil {
			t.Fatal(err)
		}
		query := Query{Namespaces: []string{"ns0"}, AllNamespaces: random.IntN(2) == 0, SkipTerminating: random.IntN(2) == 0, Selector: selector}
		selected, cpu, shunning := map[string]int{}, map[string]int64{}, 0
		for _, pod := range pods {
			if query.Matches(pod) {
				selected[pod.Spec.NodeName]++
			}
			cpu[pod.Spec.NodeName] += pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
			if terms := TermsOf(pod); terms != nil && terms[0].Matches(probe, nil) {
				shunning++
			}
		}
		if got := byName(v.Count(query)); !maps.Equal(got, selected) {
			t.Fatalf("step %d: %+v counts %v, want %v", step, query, got, selected)
		}
		byDomain, chosen := map[string]int{}, 0
		isChosen := func(node *scheduling.Node) bool { return node.Labels["k0"] != "" }
		for _, node := range v.Nodes() {
			if isChosen(node) {
				byDomain[node.Labels["app"]] += selected[node.Name]
				chosen++
			}
			if node.Requested.MilliCPU != cpu[node.Name] {
				t.Fatalf("step %d: %s has %dm requested, want %dm", step, node.Name, node.Requested.MilliCPU, cpu[node.Name])
			}
		}
		if got := v.CountByDomain(query, "app", "k0", isChosen); !maps.Equal(got, byDomain) {
			t.Fatalf("step %d: %+v counts %v by domain, want %v", step, query, got, byDomain)
		}
		if v.AnyNodeHas("k0") != (chosen > 0) || v.AllNodesHave("k0") != (chosen == len(v.Nodes())) {
			t.Fatalf("step %d: %d of %d nodes have the label, which the view has missed", step, chosen, len(v.Nodes()))
		}
		for term := range v.HeldTerms() {
			for _, count := range term.Holders {
				if term.Matches(probe, nil) {
					shunning -= count
				}
			}
		}
		if shunning != 0 {
			t.Fatalf("step %d: the held terms are off by %d pods", step, shunning)
		}
	}
	if len(v.counters.byQuery) > maxCounters {
		t.Errorf("%d counters are kept, want at most %d", len(v.counters.byQuery), maxCounters)
	}
}

func TestAMeasurerAgreesWithNewPod(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	list := func() corev1.ResourceList {
		return []corev1.ResourceList{nil, {"cpu": resource.MustParse("1")}, {"cpu": resource.MustParse("2")}}[random.IntN(3)]
	}
	changes := []func(*corev1.Pod){
		func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = list() },
		func(p *corev1.Pod) { p.Spec.Overhead = list() },
		func(p *corev1.Pod) { p.Spec.Resources = &corev1.ResourceRequirements{Requests: list()} },
		func(p *corev1.Pod) {
			p.Spec.InitContainers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: list()}}}
		},
		func(p *corev1.Pod) { p.Status.Resize = corev1.PodResizeStatusInfeasible },
		func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{AllocatedResources: list(), Resources: &corev1.ResourceRequirements{Requests: list()}}}
		},
	}
	var measurer Measurer
	for step := range 3000 {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: make([]corev1.Container, 1)}}
		for range random.IntN(3) {
			changes[random.IntN(len(changes))](pod)
		}
		if got, want := measurer.Pod(pod), NewPod(pod); !reflect.DeepEqual(got, want) {
			t.Fatalf("step %d: got %+v, want %+v", step, got.Requests, want.Requests)
		}
	}
}

func TestHugeRequestDoesNotWrapAround(t *testing.T) {
	huge := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1e18"), corev1.ResourceMemory: resource.MustParse("1e30")}
	pod := NewPod(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: huge}}}}})
	if pod.Requests.MilliCPU != maxAmount || pod.Requests.Memory != maxAmount {
		t.Errorf("got %+v", pod.Requests)
	}
}
