package check

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	kubectlImage = regexp.MustCompile(`(?:^|/)kubectl:(v?1\.\d+)`)
	shortVersion = regexp.MustCompile(`kubectl version[^|;&\n]* --short`)
)

func (e *examination) checkStep() {
	from, step := e.Source, Version(1)
	if e.Target < from {
		step = -1
	}
	var stops []string
	for v := from + step; e.Target != from && v != e.Target; v += step {
		stops = append(stops, v.String())
	}
	if len(stops) > 0 {
		e.Add(SkippedMinor, Blocking, Place{Within: "the control plane"}, fmt.Sprintf("Going from %s to %s skips %s.", from, e.Target, strings.Join(stops, ", ")),
			fmt.Sprintf("Go one minor version at a time, beginning with %s.", stops[0]))
	}
}

func (e *examination) checkKubeletSkew(node Object) {
	text := textAt(node.Object, "status", "nodeInfo", "kubeletVersion")
	version, at := parseVersion(text), node.placeOf("kubeletVersion")
	allowed := Version(3)
	if version < 25 {
		allowed = 2
	}
	switch {
	case text == "": // no kubelet has ever run it
	case e.live != nil && e.live.IsPinnace && version == e.Source && strings.HasSuffix(text, "+pinnace"): // it follows its server
	case version == 0:
		e.Unchecked = append(e.Unchecked, Gap{at, fmt.Sprintf("its kubelet version %q is not of the form v1.32.3", text)})
	case version > e.Target:
		e.Add(NodeSkew, Blocking, at, fmt.Sprintf("Its kubelet %s would be newer than the API server.", text), fmt.Sprintf("Take the node to %s first.", e.Target))
	case e.Target-version > allowed:
		e.Add(NodeSkew, Blocking, at, fmt.Sprintf("Its kubelet %s would be %d minor versions behind the API server, and may be %d.", text, e.Target-version, allowed),
			"Upgrade the node first, to the version that the control plane has now.")
	}
}

func (e *examination) checkKubectlContainer(obj Object, container any) {
	image, line := textAt(container, "image"), strings.Join(commandLine(container), " ")
	if match := kubectlImage.FindStringSubmatch(image); match != nil {
		if v := parseVersion(match[1]); v < e.Target-1 || v > e.Target+1 {
			e.Add(Kubectl, Warning, obj.placeOf(image), fmt.Sprintf("The image %s has a kubectl that is more than one minor version from %s.", image, e.Target),
				fmt.Sprintf("Use kubectl %s.", e.Target))
		}
		line = "kubectl " + line
	}
	if e.Target >= 28 && shortVersion.MatchString(line) {
		e.Add(Kubectl, Warning, obj.placeOf("--short"), "It runs `kubectl version --short`, which fails from kubectl 1.28 on.", "Leave out --short.")
	}
}

// checkPreferences looks at a kubeconfig or a kuberc.
func (e *examination) checkPreferences(obj Object) {
	const firstWithKuberc Version = 33
	if obj.GetKind() == "Preference" && e.Target+1 < firstWithKuberc {
		e.Add(Kubectl, Warning, obj.Place(), fmt.Sprintf("A kuberc needs kubectl %s or later, which is too new for a server of %s.", firstWithKuberc, e.Target),
			"Give its aliases and defaults on the command line until the cluster is newer.")
	}
	if len(fieldsAt(obj.Object, "preferences")) > 0 && e.Target >= firstWithKuberc {
		e.Add(Kubectl, Warning, obj.placeOf("preferences"), "The preferences of a kubeconfig are deprecated in favour of a kuberc file.",
			"Remove them, and keep aliases and defaults in ~/.kube/kuberc.")
	}
}
