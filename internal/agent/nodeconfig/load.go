package nodeconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

const (
	apiVersion = "kubelet.config.k8s.io/v1beta1"
	kind       = "KubeletConfiguration"
)

// Sources says where settings come from. Each one overrides those before it.
type Sources struct {
	// File is a KubeletConfiguration. Empty means none.
	File string
	// Dir holds drop-in files, whose names end in .conf. Empty means none.
	Dir string
	// Overrides are values of top-level fields, as flags give them.
	Overrides map[string]any
	Identity  Identity
}

// Load merges, defaults and checks the settings. Maps are merged key by key, and lists are replaced whole.
func Load(sources Sources) (*Settings, error) {
	layers, err := sources.layers()
	if err != nil {
		return nil, err
	}
	merged := []byte("{}")
	for _, layer := range layers {
		patch, err := json.Marshal(layer)
		if err == nil {
			merged, err = jsonpatch.MergePatch(merged, patch)
		}
		if err != nil {
			return nil, err
		}
	}
	s := &Settings{Identity: sources.Identity}
	if _, err := codec.DecodeJSON(merged, &s.KubeletConfiguration, false); err != nil {
		return nil, err
	}
	s.APIVersion, s.Kind = "", ""
	for name, value := range s.fields() {
		if !value.IsZero() {
			s.stated = append(s.stated, name)
		}
	}
	fillZeros(reflect.ValueOf(&s.KubeletConfiguration).Elem(), reflect.ValueOf(defaults()))
	s.ClusterDomain = strings.TrimSuffix(s.ClusterDomain, ".")
	return s, s.validate()
}

func (sources Sources) layers() ([]map[string]any, error) {
	var layers []map[string]any
	add := func(path string) error {
		layer, err := readFile(path)
		layers = append(layers, layer)
		return err
	}
	if sources.File != "" {
		if err := add(sources.File); err != nil {
			return nil, fmt.Errorf("--kubelet-config: %w", err)
		}
	}
	if sources.Dir != "" {
		// The final separator makes the walk follow a link to the folder, and fail on a file.
		err := filepath.WalkDir(sources.Dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || filepath.Ext(path) != ".conf" {
				return err
			}
			return add(path)
		})
		if err != nil {
			return nil, fmt.Errorf("--config-dir: %w", err)
		}
	}
	if len(sources.Overrides) > 0 {
		layers = append(layers, sources.Overrides)
	}
	return layers, nil
}

// readFile returns the fields of a file that holds one KubeletConfiguration, with its paths made absolute.
func readFile(path string) (map[string]any, error) {
	documents, err := manifest.Read([]string{path})
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("%s holds %d objects: it must hold one, with apiVersion %s and kind %s", path, len(documents), apiVersion, kind)
	}
	object := documents[0].Object
	if object.GetAPIVersion() != apiVersion || object.GetKind() != kind {
		return nil, fmt.Errorf("%s holds a %s of %s: it must hold a %s of %s", path, object.GetKind(), object.GetAPIVersion(), kind, apiVersion)
	}
	data, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	complaints, err := codec.DecodeJSON(data, &kubeletconfig.KubeletConfiguration{}, true)
	if err = errors.Join(append(complaints, err)...); err != nil {
		return nil, fmt.Errorf("%s: %w; correct or remove it", path, err)
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return object.Object, resolvePaths(object.Object, folder)
}

func resolvePaths(fields map[string]any, folder string) error {
	for _, field := range [][]string{
		{"staticPodPath"}, {"resolvConf"}, {"tlsCertFile"}, {"tlsPrivateKeyFile"}, {"authentication", "x509", "clientCAFile"},
	} {
		if path, _, _ := unstructured.NestedString(fields, field...); path != "" && !filepath.IsAbs(path) {
			if err := unstructured.SetNestedField(fields, filepath.Join(folder, path), field...); err != nil {
				return err
			}
		}
	}
	return nil
}
