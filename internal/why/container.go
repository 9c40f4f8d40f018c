package why

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/podlife"
	"github.com/pinnace-k8s/pinnace/internal/podrefs"
)

const (
	logLines = "5"
	// maxLogsRead keeps a large workload whose pods all crash from costing a request for each.
	maxLogsRead = 3
)

type container struct {
	*corev1.Container
	pod    *corev1.Pod
	status corev1.ContainerStatus
	init   bool
}

func containersOf(pod *corev1.Pod) (all []container) {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for i, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		c := container{Container: &spec, pod: pod, init: i < len(pod.Spec.InitContainers)}
		if at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name }); at >= 0 {
			c.status = statuses[at]
		}
		all = append(all, c)
	}
	return all
}

func (c container) String() string {
	if c.runsOnce() {
		return fmt.Sprintf("The init container %q", c.Name)
	}
	return fmt.Sprintf("The container %q", c.Name)
}

func (c container) runsOnce() bool { return c.init && !podlife.IsSidecar(c.Container) }

func (c container) yetToStart() bool {
	waiting := c.status.State.Waiting
	return waiting != nil && waiting.Reason != "CrashLoopBackOff"
}

func (c container) isAbout(event *corev1.Event) bool {
	return strings.HasSuffix(event.InvolvedObject.FieldPath, "{"+c.Name+"}")
}

// latestAbout returns the container's latest event with a reason and a piece of text, or nil.
func (f finding) latestAbout(c container, reason, text string) *corev1.Event {
	return f.latest(func(event *corev1.Event) bool {
		return c.isAbout(event) && event.Reason == reason && strings.Contains(event.Message, text)
	})
}

func (f finding) explainContainer(c container) {
	state, last := c.status.State, c.status.LastTerminationState.Terminated
	switch {
	case c.status.Ready:
	case state.Waiting != nil && state.Waiting.Reason == "CrashLoopBackOff" && last != nil:
		f.blameExit(c, last, "keeps ending")
	case state.Waiting != nil:
		f.explainWaiting(c, state.Waiting)
	case state.Terminated != nil && (state.Terminated.ExitCode != 0 || !c.runsOnce()):
		f.blameExit(c, state.Terminated, "keeps ending")
	case state.Running != nil && c.runsOnce():
		f.because(Cause{
			Reason: "InitContainerRunning", Message: c.String() + " has not finished.", Details: f.logOf(c, false),
			Fix: fmt.Sprintf("Provide what it waits for: kubectl logs %s -n %s -c %s", f.Name, f.Namespace, c.Name),
		})
	case state.Running != nil:
		f.explainProbes(c)
	}
}

func (f finding) explainWaiting(c container, waiting *corev1.ContainerStateWaiting) {
	switch waiting.Reason {
	case "", "ContainerCreating", "PodInitializing":
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError":
		f.blameImage(c, waiting)
	default:
		f.because(Cause{
			Reason: waiting.Reason, Message: c.String() + " cannot be started (" + waiting.Reason + ").", Details: []string{waiting.Message},
			Fix: fmt.Sprintf("Change the setting of the container %q that the message names.", c.Name),
		})
	}
}

func (f finding) blameImage(c container, waiting *corev1.ContainerStateWaiting) {
	cause := Cause{
		Reason: "ImageUnavailable", Message: fmt.Sprintf("%s cannot get its image %s.", c, c.Image), Details: []string{waiting.Message},
		Fix: "Check the image's name and tag, that the node reaches its registry, and imagePullSecrets if it is private.",
	}
	if event := f.latestAbout(c, "Failed", "Failed to pull image"); event != nil {
		cause.Details = []string{event.Message}
	}
	if waiting.Reason == "ErrImageNeverPull" {
		cause.Fix = "Load the image onto the node, or change imagePullPolicy from Never."
	}
	f.because(cause)
	for _, secret := range c.pod.Spec.ImagePullSecrets {
		f.blameReference(podrefs.Read{Kind: podrefs.Secret, Name: secret.Name}, "imagePullSecrets")
	}
}

func (f finding) blameExit(c container, ended *corev1.ContainerStateTerminated, how string) {
	for _, probe := range []string{"Liveness", "Startup"} {
		if f.latestAbout(c, "Killing", "failed "+strings.ToLower(probe)+" probe") != nil && ended.Reason != "OOMKilled" {
			f.blameProbe(c, probe, "is killed, because it fails")
			return
		}
	}
	if hook := f.latestAbout(c, "FailedPostStartHook", ""); hook != nil {
		f.because(Cause{
			Reason: hook.Reason, Message: c.String() + " is killed, because its postStart hook fails.", Details: []string{hook.Message},
			Fix: "Repair or remove lifecycle.postStart.",
		})
		return
	}
	f.because(f.causeOfExit(c, ended, how))
}

func (f finding) causeOfExit(c container, ended *corev1.ContainerStateTerminated, how string) Cause {
	switch {
	case ended.Reason == "OOMKilled" && c.Resources.Limits.Memory().IsZero():
		return Cause{
			Reason: ended.Reason, Message: c.String() + " was killed for lack of memory (OOMKilled).",
			Fix: fmt.Sprintf("Give the container %q a memory request that covers what it uses, and the pod a limit above that.", c.Name),
		}
	case ended.Reason == "OOMKilled":
		return Cause{
			Reason: ended.Reason, Message: fmt.Sprintf("%s needs more memory than its limit of %s, and was killed (OOMKilled).", c, c.Resources.Limits.Memory()),
			Fix: fmt.Sprintf("Raise resources.limits.memory of the container %q, or make it use less.", c.Name),
		}
	case ended.Reason == "StartError" || ended.Reason == "ContainerCannotRun":
		return Cause{
			Reason: "StartError", Message: c.String() + " cannot run its command.", Details: []string{ended.Message},
			Fix: "Correct the container's command, so that it names a program that the image has.",
		}
	case ended.ExitCode == 0:
		return Cause{
			Reason: "ContainerFinishes", Message: c.String() + " finishes with exit code 0, so it does not stay ready.",
			Fix: "Give it a command that keeps running, or run it in a Job.",
		}
	}
	earlier := c.status.State.Terminated == nil
	details := f.logOf(c, earlier)
	if ended.Message != "" {
		details = append([]string{ended.Message}, details...)
	}
	command := fmt.Sprintf("kubectl logs %s -n %s -c %s", f.Name, f.Namespace, c.Name)
	if earlier {
		command += " --previous"
	}
	return Cause{
		Reason: "ContainerCrashes", Message: fmt.Sprintf("%s crashes: it %s with exit code %d.", c, how, ended.ExitCode), Details: details,
		Fix: "Repair what makes the program exit. Its log is at: " + command,
	}
}

func (f finding) explainProbes(c container) {
	started := c.status.Started != nil && *c.status.Started
	switch {
	case !started && c.StartupProbe != nil:
		f.blameProbe(c, "Startup", "runs, but is failing or still waiting for")
	case c.ReadinessProbe != nil:
		f.blameProbe(c, "Readiness", "runs, but is failing or still waiting for")
	}
}

func (f finding) blameProbe(c container, kind, predicate string) {
	probe := map[string]*corev1.Probe{"Liveness": c.LivenessProbe, "Readiness": c.ReadinessProbe, "Startup": c.StartupProbe}[kind]
	field := strings.ToLower(kind) + "Probe"
	cause := Cause{
		Reason: kind + "Probe", Message: fmt.Sprintf("%s %s its %s probe (%s).", c, predicate, strings.ToLower(kind), describeProbe(probe)),
		Fix: fmt.Sprintf("Make the container %q pass that check, or correct its %s: what it asks, or how long it waits.", c.Name, field),
	}
	if event := f.latestAbout(c, "Unhealthy", kind+" probe"); event != nil {
		cause.Message, cause.Details = strings.Replace(cause.Message, " or still waiting for", "", 1), []string{event.Message}
	}
	f.because(cause)
}

func describeProbe(probe *corev1.Probe) string {
	switch {
	case probe == nil:
		return "since removed"
	case probe.HTTPGet != nil:
		return fmt.Sprintf("GET %s on port %s", probe.HTTPGet.Path, &probe.HTTPGet.Port)
	case probe.TCPSocket != nil:
		return "TCP port " + probe.TCPSocket.Port.String()
	case probe.GRPC != nil:
		return fmt.Sprint("gRPC on port ", probe.GRPC.Port)
	}
	return "the command " + strings.Join(probe.Exec.Command, " ")
}

// logOf returns the last lines of a container's output, or nothing if they cannot be had.
func (f finding) logOf(c container, previous bool) (lines []string) {
	if f.logsRead++; f.logsRead > maxLogsRead {
		return nil
	}
	text, err := f.discovery.RESTClient().Get().AbsPath("/api/v1/namespaces", f.Namespace, "pods", f.Name, "log").
		Param("container", c.Name).Param("previous", fmt.Sprint(previous)).Param("tailLines", logLines).Param("limitBytes", "2000").DoRaw(f.ctx)
	if err != nil {
		return nil
	}
	for line := range strings.Lines(string(text)) {
		lines = append(lines, "log: "+strings.TrimSpace(line))
	}
	return lines
}
