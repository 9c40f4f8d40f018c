package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

// checkEmbeddedConfigs checks the config files that kubeadm and others keep in ConfigMaps.
func (e *examination) checkEmbeddedConfigs(configMap Object) {
	data := fieldsAt(configMap.Object, "data")
	for _, key := range slices.Sorted(maps.Keys(data)) {
		text := textAt(data, key)
		if !slices.ContainsFunc([]string{"kubeadm.k8s.io/", "kubelet.config.k8s.io/", "kubeproxy.config.k8s.io/"}, func(group string) bool { return strings.Contains(text, group) }) {
			continue
		}
		documents, faults := manifest.Parse(key, []byte(strings.ReplaceAll(text, "\r\n", "\n")))
		for _, document := range documents {
			e.checkComponentConfig(configMap.embed(document, configMap.Place().subject()))
		}
		// Elsewhere, such a text may be a script or a template.
		if len(faults) > 0 && configMap.GetNamespace() == "kube-system" && strings.HasPrefix(configMap.GetName(), "kube") {
			e.Unchecked = append(e.Unchecked, Gap{configMap.placeOf(key), faults[0].Error()})
		}
	}
}

func (e *examination) checkComponentConfig(config Object) {
	switch config.GroupVersionKind().Group {
	case "kubelet.config.k8s.io":
		e.checkConfigFields(config, kubelet)
	case "kubeproxy.config.k8s.io":
		e.checkConfigFields(config, proxy)
	case "kubeadm.k8s.io":
		e.checkExtraArgs(config, apiServer, "apiServer", "extraArgs")
		e.checkExtraArgs(config, controllerManager, "controllerManager", "extraArgs")
		e.checkExtraArgs(config, scheduler, "scheduler", "extraArgs")
		e.checkExtraArgs(config, kubelet, "nodeRegistration", "kubeletExtraArgs")
	}
}

func (e *examination) checkConfigFields(config Object, component string) {
	gates := fieldsAt(config.Object, "featureGates")
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		e.checkGate(config.placeOf(name), component, name, gates[name] == true)
	}
	if config.Object["runOnce"] == true {
		e.checkSetting(setting{component, "runonce", "true", func(string) Place { return config.placeOf("runOnce") }})
	}
	e.checkSetting(setting{component, "tls-cipher-suites", strings.Join(textsAt(config.Object, "tlsCipherSuites"), ","), config.placeOf})
}

// checkExtraArgs reads kubeadm's flags, which are a map up to v1beta3 and a list from v1beta4 on.
func (e *examination) checkExtraArgs(config Object, component string, path ...string) {
	byName := fieldsAt(config.Object, path...)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		e.checkSetting(setting{component, name, flagValue(byName[name]), config.placeOf})
	}
	for _, arg := range listAt(config.Object, path...) {
		e.checkSetting(setting{component, textAt(arg, "name"), flagValue(valueAt(arg, "value")), config.placeOf})
	}
}

func flagValue(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
