package check

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"

	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

const (
	// helmSelector finds the revisions from which Helm would go on.
	helmSelector = "owner=helm,status=deployed"
	// maxReleaseBytes bounds what a release may unpack to.
	maxReleaseBytes = 128 << 20
)

type helmRelease struct {
	Name     string
	Version  int
	Manifest string
	Hooks    []struct{ Manifest string }
}

// checkHelmRelease checks the manifests that Helm keeps in a Secret or a ConfigMap. Helm cannot upgrade or uninstall a
// release that names an API that is gone.
func (e *examination) checkHelmRelease(obj Object) {
	labels := valueAt(obj.Object, "metadata", "labels")
	if textAt(labels, "owner") != "helm" || textAt(labels, "status") != "deployed" {
		return
	}
	release, err := decodeHelmRelease(textAt(obj.Object, "data", "release"), obj.GetKind() == "Secret")
	if err != nil {
		e.Unchecked = append(e.Unchecked, Gap{obj.Place(), "cannot decode the Helm release in it: " + err.Error()})
		return
	}
	within := fmt.Sprintf("Helm release %s/%s, revision %d", obj.GetNamespace(), release.Name, release.Version)
	text := []byte(release.Manifest)
	for _, hook := range release.Hooks {
		text = append(append(text, "\n---\n"...), hook.Manifest...)
	}
	documents, faults := manifest.Parse("manifest", bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
	for _, fault := range faults {
		e.Unchecked = append(e.Unchecked, Gap{Place{Within: within}, fault.Error()})
	}
	first := len(e.Findings)
	for _, document := range documents {
		e.checkObject(obj.embed(document, within))
	}
	for i := first; i < len(e.Findings); i++ {
		e.Findings[i].Fix += " Make the change in the chart, and run helm upgrade before the cluster is upgraded."
	}
}

func decodeHelmRelease(encoded string, inSecret bool) (release helmRelease, err error) {
	var data io.Reader = bytes.NewReader([]byte(encoded))
	if inSecret {
		data = base64.NewDecoder(base64.StdEncoding, data)
	}
	packed, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, data))
	if err != nil {
		return release, err
	}
	if data = bytes.NewReader(packed); !bytes.HasPrefix(packed, []byte("{")) {
		if data, err = gzip.NewReader(data); err != nil {
			return release, err
		}
	}
	err = json.NewDecoder(io.LimitReader(data, maxReleaseBytes)).Decode(&release)
	return release, err
}
