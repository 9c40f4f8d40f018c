package apiextensions

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// A decoded schema takes several times the memory of its JSON, and most installed definitions are never used. So
// the store holds each schema packed: as compressed protobuf, in the description of an otherwise empty schema.
var packedStorage = &kinds.Storage{
	Resource: apiextensionsv1.Resource("customresourcedefinitions"),
	Kind:     apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"),
	Packed:   true,
	To:       func(obj kinds.Object) (kinds.Object, error) { return mapSchemas(obj.(*Definition), packSchema) },
	From: func(stored []kinds.Object) (served []kinds.Object, err error) {
		served = make([]kinds.Object, len(stored))
		for i, obj := range stored {
			if served[i], err = mapSchemas(obj.(*Definition), UnpackSchema); err != nil {
				return nil, err
			}
		}
		return served, nil
	},
}

type schemaProps = apiextensionsv1.JSONSchemaProps

// mapSchemas returns a shallow copy of d with other schemas.
func mapSchemas(d *Definition, change func(*schemaProps) (*schemaProps, error)) (*Definition, error) {
	result := *d
	result.Spec.Versions = slices.Clone(d.Spec.Versions)
	for i, version := range d.Spec.Versions {
		if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			continue
		}
		changed, err := change(version.Schema.OpenAPIV3Schema)
		if err != nil {
			return nil, fmt.Errorf("the schema of %s %s: %w", d.Name, version.Name, err)
		}
		result.Spec.Versions[i].Schema = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: changed}
	}
	return &result, nil
}

func packSchema(s *schemaProps) (*schemaProps, error) {
	data, err := s.Marshal()
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	writer, _ := flate.NewWriter(&packed, flate.BestSpeed) // the level is valid
	_, err = writer.Write(data)
	err = errors.Join(err, writer.Close())
	return &schemaProps{Description: base64.StdEncoding.EncodeToString(packed.Bytes())}, err
}

// UnpackSchema returns a schema of a definition that is in its stored form.
func UnpackSchema(packed *apiextensionsv1.JSONSchemaProps) (*apiextensionsv1.JSONSchemaProps, error) {
	data, err := io.ReadAll(flate.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed.Description))))
	if err != nil {
		return nil, err
	}
	s := &schemaProps{}
	return s, s.Unmarshal(data)
}
