package operations

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

const (
	encryptionHead = "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources:\n"
	identity       = "{identity: {}}"
)

func secretOf(filler string) string {
	return base64.StdEncoding.EncodeToString([]byte(strings.Repeat(filler, 32)))
}

func provider(kind, keyName, filler string) string {
	return fmt.Sprintf("{%s: {keys: [{name: %s, secret: %s}]}}", kind, keyName, secretOf(filler))
}

func rule(resource string, providers ...string) string {
	return fmt.Sprintf("- {resources: ['%s'], providers: [%s]}\n", resource, strings.Join(providers, ", "))
}

// disk is a data folder that a test starts several times.
type disk struct {
	t   *testing.T
	dir datadir.Dir
}

func newDisk(t *testing.T) disk {
	d := disk{t, must(datadir.At(t.TempDir()))}
	check(t, d.dir.Create())
	return d
}

func (d disk) config(rules string) cluster.Config {
	config := cluster.Config{Dir: d.dir, Store: cluster.StoreDisk, Controllers: []string{}}
	if rules != "" {
		config.EncryptionConfigFile = writeFile(d.t, encryptionHead+rules)
	}
	return config
}

func (d disk) run(rules string, use func(*clustertest.Cluster)) {
	d.t.Helper()
	c := clustertest.Start(d.t, d.config(rules))
	use(c)
	check(d.t, c.Close())
}

// expect checks the file's bytes for texts. One that starts with ! must be absent.
func (d disk) expect(texts ...string) {
	d.t.Helper()
	data := must(os.ReadFile(d.dir.Store()))
	for _, text := range texts {
		if part, absent := strings.CutPrefix(text, "!"); bytes.Contains(data, []byte(part)) == absent {
			d.t.Errorf("expected %s in the data file", text)
		}
	}
}

func (d disk) refuses(rules string, texts ...string) {
	d.t.Helper()
	before := must(os.ReadFile(d.dir.Store()))
	expectRefusal(d.t, d.config(rules), texts...)
	if !bytes.Equal(before, must(os.ReadFile(d.dir.Store()))) {
		d.t.Error("the data file was changed")
	}
}

func createSecret(t *testing.T, c *clustertest.Cluster, name, value string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: named(name), StringData: map[string]string{"k": value}}
	return must(c.Clientset.CoreV1().Secrets("default").Create(t.Context(), secret, metav1.CreateOptions{}))
}

func TestEncryptionFromFirstKeyThroughRotationToNone(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"aescbc", "aesgcm", "secretbox"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			d, one, two := newDisk(t), provider(kind, "one", "1"), provider(kind, "two", "2")
			var secrets []*corev1.Secret
			intact := func(c *clustertest.Cluster) {
				for _, want := range secrets {
					got := must(c.Clientset.CoreV1().Secrets("default").Get(t.Context(), want.Name, metav1.GetOptions{}))
					if !bytes.Equal(got.Data["k"], want.Data["k"]) || got.ResourceVersion != want.ResourceVersion {
						t.Errorf("got %v, want %v", got, want)
					}
				}
			}
			d.run("", func(c *clustertest.Cluster) { secrets = append(secrets, createSecret(t, c, "a", "first password")) })
			d.expect("first password", "!k8s:enc:")

			d.refuses(rule("secrets", one), "secrets default/a", "identity: {}")
			d.run(rule("secrets", one, identity), func(c *clustertest.Cluster) { secrets = append(secrets, createSecret(t, c, "b", "second password")) })
			d.expect("!password", "k8s:enc:"+kind+":v1:one:")

			d.refuses("", kind+` key "one"`, "--encryption-provider-config")
			d.refuses(rule("secrets", two, identity), "add this key")
			d.refuses(rule("secrets", provider(kind, "one", "3")), "put its old secret back")
			d.run(rule("secrets", two, one), intact)
			d.expect("!password", "!:v1:one:")
			d.run(rule("secrets", two), intact)

			d.run(rule("secrets", identity, two), intact)
			d.run("", intact)
			d.expect("first password", "second password", "!k8s:enc:")
		})
	}
}

func TestEncryptionWipesWhatWasDeletedBefore(t *testing.T) {
	t.Parallel()
	d := newDisk(t)
	d.run("", func(c *clustertest.Cluster) {
		createSecret(t, c, "a", strings.Repeat("old password", 10000))
		check(t, c.Clientset.CoreV1().Secrets("default").Delete(t.Context(), "a", metav1.DeleteOptions{}))
	})
	d.expect("old password")
	d.run(rule("secrets", provider("secretbox", "one", "1")), func(*clustertest.Cluster) {})
	d.expect("!old password")
}

func TestEncryptionWildcards(t *testing.T) {
	t.Parallel()
	d := newDisk(t)
	rules := rule("configmaps", identity) + rule("*.", provider("aesgcm", "core", "1")) + rule("*.*", provider("aescbc", "rest", "2"))
	d.run(rules, func(c *clustertest.Cluster) {
		createSecret(t, c, "a", "a password")
		open := &corev1.ConfigMap{ObjectMeta: named("a"), Data: map[string]string{"k": "in the open"}}
		must(c.Clientset.CoreV1().ConfigMaps("default").Create(t.Context(), open, metav1.CreateOptions{}))
	})
	d.expect("in the open", "!a password", "!autoupdate-spec")
	d.refuses(rule("configmaps", identity)+rule("*.*", provider("aescbc", "rest", "2")), `aesgcm key "core"`)
	d.run(rules, func(*clustertest.Cluster) {})
}

func TestBadEncryptionConfigurationShowsNoKey(t *testing.T) {
	t.Parallel()
	secret, good := secretOf("1"), provider("aescbc", "one", "1")
	for rules, want := range map[string]string{
		rule("secrets", "{kms: {name: a, endpoint: 'unix:///a'}}"):                         "resources[0].providers[0].kms",
		rule("secrets", "{secretbox: {keys: [{name: a, secret: "+secret[:24]+"}]}}"):       "resources[0].providers[0].secretbox.keys[0].secret",
		rule("secrets", "{identity: {}, aesgcm: {keys: [{name: a, secret: "+secret+"}]}}"): "resources[0].providers[0]",
		rule("secrets", "{aesgcm: {keys: [{name: a, 'secret:"+secret+"'}]}}"):              "unknown field",
		rule("*.*", good) + rule("secrets", good):                                          "resources[1].resources[0]",
		rule("Secrets", good): "resources[0].resources[0]",
	} {
		path := writeFile(t, encryptionHead+rules)
		if message := expectRefusal(t, cluster.Config{EncryptionConfigFile: path}, path, want); strings.Contains(message, secret[:12]) {
			t.Errorf("the error shows the key: %s", message)
		}
	}
}
