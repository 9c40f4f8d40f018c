package why

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// refusals know the scheduler's other reasons by a piece of their text. The first that matches applies.
var refusals = []struct{ text, reason, fix string }{
	{"Too many pods", "TooManyPods", "Add a node, or raise the nodes' maxPods."},
	{"free ports", "HostPortTaken", "Remove or change the pod's hostPort, or add a node."},
	{"anti-affinity", "PodAntiAffinity", "Add a node in another topology domain, run fewer replicas, or make the anti-affinity preferred."},
	{"pod affinity", "PodAffinity", "Start the pods that it must be near, or correct its podAffinity."},
	{"topology spread", "TopologySpread", "Give the nodes the topology label and room in each domain, or relax topologySpreadConstraints."},
	{"volume node affinity", "VolumeNodeAffinity", "Make room on the node that has its volume."},
	{"persistent volumes to bind", "NoVolume", "Create a PersistentVolume that fits its claim, or use a StorageClass that has a provisioner."},
	{"free storage", "NoStorageCapacity", "Ask for less storage, or add capacity to the storage driver."},
	{"volume count", "VolumeLimit", "Add a node, or use fewer volumes."},
	{"allocate all claims", "NoDevice", "Free or add devices, so that one node has all that the pod's claims ask for, or relax their selectors and constraints."},
}

// causeOfRefusal takes the scheduler's words for one reason, and adds the nodes that it applies to where it can.
func (f finding) causeOfRefusal(pod *corev1.Pod, words string) Cause {
	cause := Cause{Reason: "Unschedulable", Message: strings.TrimPrefix(words, "node(s) "), Fix: "Add a node that meets that condition, or relax it."}
	if name, short := strings.CutPrefix(words, "Insufficient "); short {
		return f.causeOfShortage(pod, corev1.ResourceName(name))
	}
	switch {
	case strings.Contains(words, "untolerated taint"):
		cause.Reason, cause.Fix = "Taint", "Add a toleration for that taint to the pod, or remove the taint from the node with kubectl taint."
		var explained bool
		if cause.Details, explained = f.describeTaints(pod, words); explained {
			cause.Fix = "" // such a taint comes back if it is removed
		}
	case strings.Contains(words, "were unschedulable"):
		cause.Reason, cause.Message, cause.Fix = "Cordoned", "cordoned (unschedulable)", "Let pods onto the node again with kubectl uncordon."
		cause.Details = f.nameNodes(func(node *corev1.Node) bool { return node.Spec.Unschedulable })
	case strings.Contains(words, "Pod's node affinity"):
		cause.Reason, cause.Fix = "NodeSelector", "Label a node to match, or correct the pod's nodeSelector and node affinity."
		wanted := nodeaffinity.GetRequiredNodeAffinity(pod)
		cause.Details = f.nameNodes(func(node *corev1.Node) bool {
			matches, _ := wanted.Match(node)
			return !matches
		})
		if len(pod.Spec.NodeSelector) > 0 {
			cause.Details = append(cause.Details, "Its nodeSelector is "+labels.Set(pod.Spec.NodeSelector).String())
		}
	default:
		for _, known := range slices.Backward(refusals) {
			if strings.Contains(words, known.text) {
				cause.Reason, cause.Fix = known.reason, known.fix
			}
		}
	}
	return cause
}

func (in *inquiry) allNodes() []*corev1.Node {
	if in.nodes == nil {
		for _, obj := range in.list(nodes, "") {
			in.nodes = append(in.nodes, as[corev1.Node](obj))
		}
	}
	return in.nodes
}

func (f finding) nameNodes(applies func(*corev1.Node) bool) []string {
	var names []string
	for _, node := range f.allNodes() {
		if applies(node) {
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"True of " + some(names)}
}

// describeTaints copes with schedulers that name the taint, and with those that do not. It follows a node that is
// tainted for its state, and reports whether that explains all.
func (f finding) describeTaints(pod *corev1.Pod, words string) (details []string, explained bool) {
	var taints []string
	explained = true
	details = f.nameNodes(func(node *corev1.Node) (refuses bool) {
		for _, taint := range node.Spec.Taints {
			meant := !strings.Contains(words, "{") || strings.Contains(words, "{"+taint.Key+":")
			tolerated := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &taint, false) })
			if meant && !tolerated && taint.Effect != corev1.TaintEffectPreferNoSchedule {
				taints, refuses = append(taints, taint.ToString()), true
				explained = strings.HasPrefix(taint.Key, "node.kubernetes.io/") && f.followNode(node.Name) && explained
			}
		}
		return refuses
	})
	if slices.Sort(taints); len(taints) > 0 {
		details = append(details, "Taints: "+some(slices.Compact(taints)))
	}
	return details, explained && len(taints) > 0
}

func (f finding) followNode(name string) bool {
	all := f.list(nodes, "")
	return f.follow(all[slices.IndexFunc(all, func(node *object) bool { return node.GetName() == name })])
}

func requestOf(pod *corev1.Pod, name corev1.ResourceName) resource.Quantity {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[name]
}

func (f finding) causeOfShortage(pod *corev1.Pod, name corev1.ResourceName) Cause {
	asked, free := requestOf(pod, name), f.freeOnNodes(name)
	var most resource.Quantity
	cause := Cause{
		Reason: "InsufficientResources", Message: fmt.Sprintf("Insufficient %s for its request of %s", name, &asked),
		Fix: fmt.Sprintf("Lower the pod's %s request, remove other pods, or add a node with that much free.", name),
		Details: f.nameNodes(func(node *corev1.Node) bool {
			left := free[node.Name]
			if left.Cmp(asked) < 0 && left.Cmp(most) > 0 {
				most = left
			}
			return left.Cmp(asked) < 0
		}),
	}
	offered := slices.ContainsFunc(f.allNodes(), func(node *corev1.Node) bool { return !node.Status.Allocatable.Name(name, resource.DecimalSI).IsZero() })
	if len(cause.Details) > 0 && !offered && strings.Contains(string(name), "/") {
		cause.Reason, cause.Details = "ResourceNotOffered", []string{"No node has any."}
		cause.Fix = fmt.Sprintf("Run the device plugin that offers %s, or correct that name. In Pinnace, --sim-capacity gives it to simulated nodes.", name)
	} else if len(cause.Details) > 0 {
		cause.Details[0] += fmt.Sprintf(", with at most %s free", &most)
	}
	return cause
}

func (f finding) freeOnNodes(name corev1.ResourceName) map[string]resource.Quantity {
	if free, known := f.free[name]; known {
		return free
	}
	free := map[string]resource.Quantity{}
	for _, node := range f.allNodes() {
		free[node.Name] = node.Status.Allocatable[name]
	}
	for _, obj := range f.list(pods, "") {
		if other := as[corev1.Pod](obj); other.Spec.NodeName != "" && !podlife.Finished(other) {
			left := free[other.Spec.NodeName]
			left.Sub(requestOf(other, name))
			free[other.Spec.NodeName] = left
		}
	}
	f.free[name] = free
	return free
}
