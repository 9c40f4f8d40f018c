package simulated

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/quantity"
	"github.com/pinnace-k8s/pinnace/internal/runtime/sim"
)

const prefix = "sim.pinnace/"

// These annotations script a pod. With ".NAME" appended, one is for that container alone. Otherwise FailPull and
// FailProbe are for all containers, and the others for the main ones.
const (
	RunTime   = prefix + "run-time"   // a duration, or "forever"
	ExitCode  = prefix + "exit-code"  // 0 to 255
	Crashes   = prefix + "crashes"    // how many runs exit at once with code 1, or "always"
	StopTime  = prefix + "stop-time"  // a duration, or "forever"
	CPU       = prefix + "cpu"        // a quantity, such as "250m"
	Memory    = prefix + "memory"     // a quantity, such as "64Mi"
	FailPull  = prefix + "fail-pull"  // "true" or "false"
	FailProbe = prefix + "fail-probe" // any of "startup", "liveness" and "readiness", with commas between
)

// Failure is the annotation that makes a node fail. The node returns when it is removed.
const (
	Failure = prefix + "failure"

	NotReady    = "not-ready"   // the node says so at once, and goes on running its pods
	Unreachable = "unreachable" // the node falls silent
)

const (
	// defaultRunTime is how long a container runs that is meant to finish.
	defaultRunTime = time.Second
	codeTerminated = 143
)

// script is what the annotations say about one container. Nil and zero mean the default.
type script struct {
	runTime     *time.Duration
	exitCode    *int
	crashes     int
	stopTime    time.Duration
	cpu, memory resource.Quantity
	failPull    bool
	failProbes  []string
}

func (s *script) set(annotation, value string) (err error) {
	switch annotation {
	case RunTime:
		var runTime time.Duration
		if runTime, err = parseDuration(value); err == nil {
			s.runTime = &runTime
		}
	case StopTime:
		s.stopTime, err = parseDuration(value)
	case ExitCode:
		code, err := strconv.ParseUint(value, 10, 8)
		if err != nil {
			return errors.New("want a number from 0 to 255")
		}
		s.exitCode = new(int(code))
	case Crashes:
		if value == "always" {
			s.crashes = math.MaxInt
		} else if s.crashes, err = strconv.Atoi(value); err != nil || s.crashes < 0 {
			return errors.New(`want a count or "always"`)
		}
	case CPU:
		s.cpu, err = parseAmount(value, "250m")
	case Memory:
		s.memory, err = parseAmount(value, "64Mi")
	case FailPull:
		if s.failPull, err = strconv.ParseBool(value); err != nil {
			return errors.New(`want "true" or "false"`)
		}
	case FailProbe:
		s.failProbes = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
		for _, kind := range s.failProbes {
			if !slices.Contains([]string{"startup", "liveness", "readiness"}, kind) {
				return errors.New("want any of startup, liveness and readiness")
			}
		}
	default:
		return errors.New("want run-time, exit-code, crashes, stop-time, cpu, memory, fail-pull or fail-probe after the slash")
	}
	return err
}

func parseDuration(value string) (time.Duration, error) {
	if value == "forever" {
		return sim.Forever, nil
	}
	duration, err := time.ParseDuration(value)
	if err != nil || duration < 0 {
		return 0, errors.New(`want a duration such as 1m30s, or "forever"`)
	}
	return duration, nil
}

func parseAmount(value, example string) (resource.Quantity, error) {
	amount, err := quantity.Parse(value)
	if err != nil || amount.Sign() < 0 {
		return resource.Quantity{}, fmt.Errorf("want an amount such as %s", example)
	}
	return amount, nil
}

// scriptKeys returns the pod's scripting annotations, each general one before those for one container.
func scriptKeys(pod *corev1.Pod) []string {
	var keys []string
	for key := range pod.Annotations {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func splitKey(key string) (annotation, container string) {
	name, container, _ := strings.Cut(strings.TrimPrefix(key, prefix), ".")
	return prefix + name, container
}

func scriptOf(pod *corev1.Pod, m lifecycle.Member) script {
	var s script
	for _, key := range scriptKeys(pod) {
		annotation, container := splitKey(key)
		general := container == "" && (m.Role == lifecycle.Main || annotation == FailPull || annotation == FailProbe)
		if general || container == m.Name {
			_ = s.set(annotation, pod.Annotations[key]) // mistakes reports it
		}
	}
	return s
}

// mistakes returns a warning for each scripting annotation that has no effect.
func mistakes(pod *corev1.Pod) []lifecycle.Event {
	var warnings []lifecycle.Event
	for _, key := range scriptKeys(pod) {
		annotation, container := splitKey(key)
		err := new(script).set(annotation, pod.Annotations[key])
		if _, known := lifecycle.Find(pod, container); err == nil && container != "" && !known {
			err = fmt.Errorf("the pod has no container %q", container)
		}
		if err != nil {
			message := fmt.Sprintf("Ignoring annotation %s=%q: %v", key, pod.Annotations[key], err)
			warnings = append(warnings, lifecycle.Event{Warning: true, Reason: "InvalidSimulation", Message: message})
		}
	}
	return warnings
}

// fate lets init containers finish at once, and the main containers of a pod that is not restarted soon after.
func fate(pod *corev1.Pod, container string, attempt int) sim.Fate {
	m, known := lifecycle.Find(pod, container)
	if !known {
		return sim.Fate{RunTime: sim.Forever}
	}
	s := scriptOf(pod, m)
	if attempt < s.crashes {
		return sim.Fate{ExitCode: 1}
	}
	f := sim.Fate{RunTime: sim.Forever, StopTime: s.stopTime, ExitCode: ptr.Deref(s.exitCode, 0), CPUMillis: s.cpu.MilliValue(), MemoryBytes: s.memory.Value()}
	batch := m.Role == lifecycle.Main && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
	if batch || m.Role == lifecycle.Init {
		f.StopCode = codeTerminated // work that was cut short must not count as done
	}
	switch {
	case s.runTime != nil:
		f.RunTime = *s.runTime
	case m.Role == lifecycle.Init:
		f.RunTime = 0
	case batch || s.exitCode != nil:
		f.RunTime = defaultRunTime
	}
	return f
}
