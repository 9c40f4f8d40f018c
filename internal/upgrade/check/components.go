package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	kubelet           = "kubelet"
	proxy             = "kube-proxy"
)

// setting is one flag of a component, or the field of a config file that stands for it.
type setting struct {
	component, flag, value string
	placeOf                func(text string) Place
}

func (e *examination) checkSetting(s setting) {
	switch strings.ReplaceAll(s.flag, "_", "-") {
	case "feature-gates":
		for _, entry := range splitList(s.value) {
			if name, value, isPair := strings.Cut(entry, "="); isPair && !strings.Contains(name, "$") {
				on, _ := strconv.ParseBool(value) // any version refuses what is no boolean
				name = strings.TrimPrefix(name, "kube:")
				e.checkGate(s.placeOf(name), s.component, name, on)
			} else if strings.Contains(entry, "$") {
				e.Unchecked = append(e.Unchecked, Gap{s.placeOf(entry), "the feature gates come from " + entry + ": check them with the value filled in"})
			}
		}
	case "cloud-provider", "cloud-config":
		e.checkCloudFlag(s)
	case "runonce":
		if on, _ := strconv.ParseBool(cmp.Or(s.value, "true")); on {
			e.Add(RunOnce, e.blockingFrom(32), s.placeOf(s.flag), "A kubelet with runOnce does not start from 1.32 on.", "Remove it, and run such pods as static pods or Jobs.")
		}
	case "tls-cipher-suites":
		if weak := slices.DeleteFunc(splitList(s.value), func(name string) bool { return !strings.HasPrefix(name, "TLS_RSA_") }); len(weak) > 0 {
			e.Add(RSAKeyExchange, Warning, s.placeOf(weak[0]),
				fmt.Sprintf("The ciphers of %s include RSA key exchange (%s), which has no forward secrecy and is off by default.", s.component, strings.Join(weak, ", ")),
				"Use TLS_ECDHE_ ciphers, after making sure that every client has one.")
		}
	}
}

func (e *examination) checkCloudFlag(s setting) {
	switch {
	case s.flag != "cloud-config" && s.value != "" && s.value != "external" && !strings.Contains(s.value, "$"):
		e.Add(CloudProvider, e.blockingFrom(29), s.placeOf(s.flag),
			fmt.Sprintf("--cloud-provider=%s names an in-tree provider. They are off from 1.29 on and gone in 1.31, and %s does not start with one.", s.value, s.component),
			"Run the provider's cloud-controller-manager. Set --cloud-provider=external for kubelets and the controller manager, and remove the flag from the API server.")
	case s.component == apiServer && e.Target >= 33, s.component == kubelet && s.flag == "cloud-config" && e.Target >= 34:
		e.Add(CloudProvider, Blocking, s.placeOf(s.flag), fmt.Sprintf("In %s, %s has no flag --%s, and does not start with it.", e.Target, s.component, s.flag), "Remove the flag.")
	}
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", \t\\\n", r) })
}
