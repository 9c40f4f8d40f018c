package podenv

import (
	"context"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestExpand(t *testing.T) {
	vars := &Variables{}
	vars.set("A", "1")
	vars.set("REF", "$(A)")
	vars.set("EMPTY", "")
	for text, want := range map[string]string{
		"$(A)-$(A)": "1-1", "$(REF)": "$(A)", "x$(EMPTY)y": "xy", "$(NONE)": "$(NONE)", "$()": "$()",
		"$$(A)": "$(A)", "$$$(A)": "$1", "$$$$": "$$", "$A ${A} $": "$A ${A} $",
		"$(A": "$(A", "$(A$(A))": "$(A$(A))", "$(A))": "1)", "$(open $$": "$(open $",
	} {
		if got, err := Expand(text, vars.Lookup); err != nil || got != want {
			t.Errorf("Expand(%q) = %q, want %q", text, got, want)
		}
	}
}

type objects[T any] map[string]T

func (o objects[T]) Get(_ context.Context, _, name string) (T, error) {
	obj, found := o[name]
	if !found {
		return obj, apierrors.NewNotFound(corev1.Resource("objects"), name)
	}
	return obj, nil
}

func TestVariables(t *testing.T) {
	for _, test := range []struct{ container, want string }{
		{`env: [{name: A, value: "$(B)"}, {name: B, value: "$(A)!"}, {name: A, value: last}]`, "A=last B=$(B)!"},
		{`{envFrom: [{configMapRef: {name: c}, prefix: C_}, {secretRef: {name: s}}], env: [{name: X, value: "$(C_k)$(k)"}]}`, "C_k=plain k=hidden X=plainhidden"},
		{`envFrom: [{secretRef: {name: none, optional: true}}]`, ""},
		{`envFrom: [{secretRef: {name: none}}]`, `secret "none" not found`},
		{`env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: B, valueFrom: {configMapKeyRef: {name: c, key: x, optional: true}}}]`, "A=hidden"},
		{`env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: x}}}]`, "couldn't find key x in ConfigMap ns/c"},
		{`env: [{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}, {name: B, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]`, "A=web B=10.0.0.2"},
		{`{resources: {limits: {cpu: 1100m}}, env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]}`, "A=2"},
		{`env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}, {name: B, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}]`, "A=1024 B=0"},
	} {
		pod := parse[corev1.Pod](t, `metadata: {namespace: ns, labels: {app: web}}`)
		pod.Spec.Containers = []corev1.Container{*parse[corev1.Container](t, test.container)}
		sources := Sources{
			Facts:      Facts{Pod: pod, PodIPs: []string{"10.0.0.2"}, Allocatable: corev1.ResourceList{"memory": resource.MustParse("1Gi")}},
			ConfigMaps: objects[*corev1.ConfigMap]{"c": {Data: map[string]string{"k": "plain"}}},
			Secrets:    objects[*corev1.Secret]{"s": {Data: map[string][]byte{"k": []byte("hidden")}}},
		}
		var got string
		if vars, err := sources.Variables(t.Context(), &pod.Spec.Containers[0], &Variables{}); err != nil {
			got = err.Error()
		} else {
			got = strings.Join(vars.List(), " ")
		}
		if got != test.want {
			t.Errorf("%s\ngot  %s\nwant %s", test.container, got, test.want)
		}
	}
}

func TestServiceVariables(t *testing.T) {
	api := netip.MustParseAddrPort("10.244.0.1:6443")
	services := []*corev1.Service{
		parse[corev1.Service](t, `{metadata: {name: kubernetes, namespace: default}, spec: {clusterIP: 10.96.0.1, ports: [{port: 443, protocol: TCP}]}}`),
		parse[corev1.Service](t, `{metadata: {name: my-dns}, spec: {clusterIP: 10.96.0.9, ports: [{name: dns-udp, port: 53, protocol: UDP}]}}`),
		parse[corev1.Service](t, `{metadata: {name: headless}, spec: {clusterIP: None, ports: [{port: 80, protocol: TCP}]}}`),
	}
	all := ServiceVariables(&corev1.Pod{}, api, services).List()
	for _, want := range []string{
		"KUBERNETES_SERVICE_HOST=10.244.0.1", "KUBERNETES_SERVICE_PORT=6443", "MY_DNS_SERVICE_HOST=10.96.0.9",
		"MY_DNS_SERVICE_PORT_DNS_UDP=53", "MY_DNS_PORT=udp://10.96.0.9:53", "MY_DNS_PORT_53_UDP_PROTO=udp",
	} {
		if !slices.Contains(all, want) {
			t.Errorf("%s is missing from %q", want, all)
		}
	}
	unlinked := ServiceVariables(parse[corev1.Pod](t, `spec: {enableServiceLinks: false}`), api, services).List()
	if len(all) != 16 || !slices.Equal(unlinked, all[:8]) {
		t.Errorf("want 8 variables for each of two Services, and the API's alone without links:\n%q\n%q", all, unlinked)
	}
}

func TestNames(t *testing.T) {
	pod := parse[corev1.Pod](t, `{metadata: {name: p, namespace: ns}, spec: {hostname: db-0, subdomain: db, setHostnameAsFQDN: true, hostAliases: [{ip: 10.1.1.1, hostnames: [a, b]}]}}`)
	if name, err := Hostname(pod, "cluster.local"); name != "db-0.db.ns.svc.cluster.local" {
		t.Errorf("host name %q, %v", name, err)
	}
	want := "10.0.0.2\tdb-0.db.ns.svc.cluster.local\tdb-0\n\n# Entries added by HostAliases.\n10.1.1.1\ta\tb\n"
	if hosts := HostsFile(pod, []string{"10.0.0.2"}, "", "cluster.local"); !strings.HasSuffix(hosts, want) {
		t.Errorf("hosts file:\n%s", hosts)
	}
	pod.Spec.Subdomain = strings.Repeat("x", 50)
	if name, err := Hostname(pod, "cluster.local"); err == nil {
		t.Errorf("the kernel would refuse %q", name)
	}
}

func TestResolver(t *testing.T) {
	node := ParseResolver("# comment\nnameserver 1.1.1.1\nnameserver 2.2.2.2\nsearch lan\noptions ndots:1 edns0\n")
	config := `dnsConfig: {nameservers: [2.2.2.2, 3.3.3.3, 4.4.4.4], searches: [corp], options: [{name: ndots, value: "2"}]}`
	for policy, want := range map[string]Resolver{
		"Default":      {[]string{"1.1.1.1", "2.2.2.2", "3.3.3.3"}, []string{"lan", "corp"}, []string{"edns0", "ndots:2"}},
		"ClusterFirst": {[]string{"10.96.0.10", "2.2.2.2", "3.3.3.3"}, []string{"ns.svc.cluster.local", "svc.cluster.local", "cluster.local", "lan", "corp"}, []string{"ndots:2"}},
		"None":         {[]string{"2.2.2.2", "3.3.3.3", "4.4.4.4"}, []string{"corp"}, []string{"ndots:2"}},
	} {
		if got := node.For(parse[corev1.Pod](t, "metadata: {namespace: ns}\nspec: {dnsPolicy: "+policy+", "+config+"}"), []string{"10.96.0.10"}, "cluster.local"); !reflect.DeepEqual(got, want) {
			t.Errorf("policy %s: got %v, want %v", policy, got, want)
		}
	}
}
