package core

import (
	"crypto/tls"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var secret = kinds.Define(kinds.Spec[*corev1.Secret]{
	Info:    kinds.Info{GroupVersion: corev1.SchemeGroupVersion, Name: "Secret", Resource: "secrets", Namespaced: true},
	Default: defaultSecret,
	Rules:   kinds.Rules[*corev1.Secret]{Validate: validateSecret, Warn: warnSecret},
	Columns: []kinds.Column[*corev1.Secret]{
		kinds.NameColumn[*corev1.Secret](),
		{Name: "Type", Description: corev1.Secret{}.SwaggerDoc()["type"], Cell: func(s *corev1.Secret, _ time.Time) any {
			return string(s.Type)
		}},
		{Name: "Data", Description: corev1.Secret{}.SwaggerDoc()["data"], Cell: func(s *corev1.Secret, _ time.Time) any {
			return len(s.Data)
		}},
		kinds.AgeColumn[*corev1.Secret](),
	},
	Fields: map[string]func(*corev1.Secret) string{"type": func(s *corev1.Secret) string { return string(s.Type) }},
})

func defaultSecret(_ *release.Release, s *corev1.Secret) {
	if s.Type == "" {
		s.Type = corev1.SecretTypeOpaque
	}
	if len(s.StringData) > 0 && s.Data == nil {
		s.Data = map[string][]byte{}
	}
	for key, text := range s.StringData {
		s.Data[key] = []byte(text)
	}
	s.StringData = nil
}

func validateSecret(_ *kinds.Request, s, old *corev1.Secret) field.ErrorList {
	var errs field.ErrorList
	data := field.NewPath("data")
	if old != nil {
		errs = apivalidation.ValidateImmutableField(s.Type, old.Type, field.NewPath("type"))
		if ptr.Deref(old.Immutable, false) {
			errs = append(errs, frozen("immutable", s.Immutable, old.Immutable)...)
			errs = append(errs, frozen("data", s.Data, old.Data)...)
		}
	}
	size := 0
	for _, key := range slices.Sorted(maps.Keys(s.Data)) {
		errs = append(errs, kinds.Invalid(data.Key(key), key, validation.IsConfigMapKey(key))...)
		size += len(s.Data[key])
	}
	if size > corev1.MaxSecretSize {
		errs = append(errs, field.TooLong(data, "", corev1.MaxSecretSize))
	}
	return append(errs, validateSecretOfType(s, data)...)
}

func validateSecretOfType(s *corev1.Secret, data *field.Path) field.ErrorList {
	switch s.Type {
	case corev1.SecretTypeServiceAccountToken:
		if s.Annotations[corev1.ServiceAccountNameKey] == "" {
			return field.ErrorList{field.Required(field.NewPath("metadata", "annotations").Key(corev1.ServiceAccountNameKey), "")}
		}
	case corev1.SecretTypeDockercfg:
		return requireJSONKey(s, data, corev1.DockerConfigKey)
	case corev1.SecretTypeDockerConfigJson:
		return requireJSONKey(s, data, corev1.DockerConfigJsonKey)
	case corev1.SecretTypeBasicAuth:
		// Either key is enough.
		if missing := requireKeys(s, data, corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey); len(missing) == 2 {
			return missing
		}
	case corev1.SecretTypeSSHAuth:
		if len(s.Data[corev1.SSHAuthPrivateKey]) == 0 {
			return field.ErrorList{field.Required(data.Key(corev1.SSHAuthPrivateKey), "")}
		}
	case corev1.SecretTypeTLS:
		return requireKeys(s, data, corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	}
	return nil
}

func requireKeys(s *corev1.Secret, data *field.Path, keys ...string) field.ErrorList {
	var errs field.ErrorList
	for _, key := range keys {
		if _, found := s.Data[key]; !found {
			errs = append(errs, field.Required(data.Key(key), ""))
		}
	}
	return errs
}

func requireJSONKey(s *corev1.Secret, data *field.Path, key string) field.ErrorList {
	if missing := requireKeys(s, data, key); missing != nil {
		return missing
	}
	if err := json.Unmarshal(s.Data[key], &map[string]any{}); err != nil {
		return field.ErrorList{field.Invalid(data.Key(key), "<secret contents redacted>", err.Error())}
	}
	return nil
}

func warnSecret(_ *kinds.Request, s, _ *corev1.Secret) []string {
	if s.Type != corev1.SecretTypeTLS {
		return nil
	}
	if _, err := tls.X509KeyPair(s.Data[corev1.TLSCertKey], s.Data[corev1.TLSPrivateKeyKey]); err != nil {
		return []string{err.Error()}
	}
	return nil
}
