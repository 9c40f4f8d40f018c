package check

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// scope is what a budget can select from. Files and a cluster are judged apart, as they may describe the same things.
type scope struct {
	live      bool
	namespace string
}

func scopeOf(obj Object) scope {
	return scope{obj.Live, cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)}
}

// workload is something whose pods a drain evicts.
type workload struct {
	Object
	labels   labels.Set
	replicas int
	budgets  []string
}

// workloadKey is a label and its value, or a kind and a name. Only the scope is set for "all".
type workloadKey struct {
	scope
	key, value string
}

// workloads are indexed, because a large repository has thousands of them and of budgets.
type workloads struct {
	all     []*workload
	byLabel map[workloadKey][]*workload
}

func findWorkloads(objects []Object) workloads {
	found, byName := workloads{byLabel: map[workloadKey][]*workload{}}, map[workloadKey]*workload{}
	for _, obj := range objects {
		kind := obj.GetKind()
		if !slices.Contains([]string{"Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Pod"}, kind) || obj.PodTemplate() == nil || obj.IsCopy() || obj.HasEnded() {
			continue
		}
		in := scopeOf(obj)
		name := workloadKey{in, kind, obj.GetName()}
		if byName[name] != nil { // another environment's copy
			continue
		}
		w := &workload{Object: obj, labels: labels.Set{}, replicas: numberAt(obj.Object, 1, "spec", "replicas")}
		found.all, byName[name] = append(found.all, w), w
		found.byLabel[workloadKey{scope: in}] = append(found.byLabel[workloadKey{scope: in}], w)
		for key, value := range fieldsAt(obj.PodTemplate(), "metadata", "labels") {
			w.labels[key] = textAt(value)
			label := workloadKey{in, key, textAt(value)}
			found.byLabel[label] = append(found.byLabel[label], w)
		}
	}
	for _, obj := range objects {
		if spec := obj.Object["spec"]; obj.GetKind() == "HorizontalPodAutoscaler" && !obj.Live {
			if w := byName[workloadKey{scopeOf(obj), textAt(spec, "scaleTargetRef", "kind"), textAt(spec, "scaleTargetRef", "name")}]; w != nil {
				w.replicas = numberAt(spec, 1, "minReplicas")
			}
		}
	}
	return found
}

func (all workloads) selectedBy(budget Object) (selected []*workload, err error) {
	raw := fieldsAt(budget.Object, "spec", "selector")
	if raw == nil || len(raw) == 0 && budget.GetAPIVersion() == "policy/v1beta1" {
		return nil, nil
	}
	var parsed metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw, &parsed); err != nil {
		return nil, err
	}
	selector, err := metav1.LabelSelectorAsSelector(&parsed)
	if err != nil {
		return nil, err
	}
	candidates := all.byLabel[workloadKey{scope: scopeOf(budget)}]
	for key, value := range parsed.MatchLabels {
		if fewer := all.byLabel[workloadKey{scopeOf(budget), key, value}]; len(fewer) < len(candidates) {
			candidates = fewer
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(w *workload) bool { return !selector.Matches(w.labels) }), nil
}

func (e *examination) checkBudgets(objects []Object) {
	found := findWorkloads(objects)
	for _, budget := range objects {
		if budget.GetKind() != "PodDisruptionBudget" {
			continue
		}
		selected, err := found.selectedBy(budget)
		if err != nil {
			e.Unchecked = append(e.Unchecked, Gap{budget.placeOf("selector"), "its selector is not valid: " + err.Error()})
		}
		pods := 0
		for _, w := range selected {
			if pods += w.replicas; !slices.Contains(w.budgets, budget.GetName()) {
				w.budgets = append(w.budgets, budget.GetName())
			}
		}
		e.checkBudget(budget, max(pods, numberAt(budget.Object, 0, "status", "expectedPods")))
	}
	for _, w := range found.all {
		switch {
		case w.replicas == 0:
		case len(w.budgets) > 1:
			e.Add(BudgetBlocksDrain, Blocking, w.Place(), fmt.Sprintf("Its pods are under the budgets %q, and a pod with more than one cannot be evicted.", w.budgets),
				"Change the selectors so that only one budget covers it.")
		case len(w.budgets) == 0 && w.isStateful():
			e.Add(NoBudget, Warning, w.Place(), "It keeps state and has no PodDisruptionBudget, so drains may take all of its pods at once.",
				"Add a PodDisruptionBudget with maxUnavailable: 1 for its pods.")
		}
	}
}

func (w *workload) isStateful() bool {
	return w.GetKind() == "StatefulSet" || w.GetKind() != "Pod" &&
		slices.ContainsFunc(listAt(w.PodTemplate(), "spec", "volumes"), func(volume any) bool { return valueAt(volume, "persistentVolumeClaim") != nil })
}

func (e *examination) checkBudget(budget Object, pods int) {
	const fix = "Let it allow one disruption, as with maxUnavailable: 1, or add replicas."
	status := budget.Object["status"]
	healthy, desired := numberAt(status, 0, "currentHealthy"), numberAt(status, 0, "desiredHealthy")
	field, amount := limitOf(budget.Object["spec"])
	if tight, err := allowsNone(field, amount, pods); err != nil {
		e.Unchecked = append(e.Unchecked, Gap{budget.placeOf(field), fmt.Sprintf("its %s is %q: give a whole number or a percentage", field, amount)})
	} else if tight {
		message := fmt.Sprintf("With %s %s it allows no eviction, so a drain would never end.", field, amount)
		if pods > 0 {
			message += fmt.Sprintf(" Pods that it covers: %d.", pods)
		}
		// A cluster shows all pods. Files may leave them out.
		e.Add(BudgetBlocksDrain, blockingIf(pods > 0 || !budget.Live), budget.placeOf(field), message, fix)
	} else if budget.Live && numberAt(status, 0, "expectedPods") > 0 && numberAt(status, 0, "disruptionsAllowed") == 0 {
		e.Add(BudgetBlocksDrain, Blocking, budget.Place(), fmt.Sprintf("It allows no eviction now: %d pods are healthy, and it wants %d.", healthy, desired),
			"Make its pods ready; `pinnace why` says what they lack.")
	}
}

// limitOf returns empty texts for a budget that sets no limit.
func limitOf(spec any) (field, amount string) {
	for _, field := range []string{"maxUnavailable", "minAvailable"} {
		if value := valueAt(spec, field); value != nil {
			return field, fmt.Sprint(value)
		}
	}
	return "", ""
}

// allowsNone says whether a limit refuses every eviction even when all pods are healthy.
func allowsNone(field, amount string, pods int) (bool, error) {
	if field == "" {
		return false, nil
	}
	value := intstr.Parse(amount)
	count, err := intstr.GetScaledValueFromIntOrPercent(&value, max(pods, 1), true)
	if field == "maxUnavailable" {
		return count == 0, err
	}
	return pods > 0 && count >= pods || amount == "100%", err
}
