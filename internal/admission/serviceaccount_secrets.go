package admission

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// secretUse is one place where a pod names a secret.
type secretUse struct {
	secret string
	place  string // reads on into the secret's quoted name
	pull   bool
}

// secretUses lists the references that enforce-mountable-secrets governs.
func secretUses(spec *corev1.PodSpec) (uses []secretUse) {
	for i := range spec.Volumes {
		if source := spec.Volumes[i].Secret; source != nil {
			uses = append(uses, secretUse{secret: source.SecretName, place: "volume with secret.secretName="})
		}
	}
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		uses = append(uses, environmentUses("init container", c.Name, c.Env, c.EnvFrom)...)
	}
	for i := range spec.Containers {
		c := &spec.Containers[i]
		uses = append(uses, environmentUses("container", c.Name, c.Env, c.EnvFrom)...)
	}
	for i, ref := range spec.ImagePullSecrets {
		uses = append(uses, secretUse{secret: ref.Name, place: fmt.Sprintf("imagePullSecrets[%d].name=", i), pull: true})
	}
	return uses
}

func ephemeralSecretUses(spec *corev1.PodSpec) (uses []secretUse) {
	for _, c := range spec.EphemeralContainers {
		uses = append(uses, environmentUses("ephemeral container", c.Name, c.Env, c.EnvFrom)...)
	}
	return uses
}

func environmentUses(role, container string, variables []corev1.EnvVar, sources []corev1.EnvFromSource) (uses []secretUse) {
	for _, variable := range variables {
		if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
			place := fmt.Sprintf("%s %s with envVar %s referencing secret.secretName=", role, container, variable.Name)
			uses = append(uses, secretUse{secret: variable.ValueFrom.SecretKeyRef.Name, place: place})
		}
	}
	for _, source := range sources {
		if source.SecretRef != nil {
			place := fmt.Sprintf("%s %s with envFrom referencing secret.secretName=", role, container)
			uses = append(uses, secretUse{secret: source.SecretRef.Name, place: place})
		}
	}
	return uses
}

// checkMountable holds a pod to the secrets that its account lists, if the account asks for that.
func checkMountable(account *corev1.ServiceAccount, uses []secretUse) error {
	if enforce, _ := strconv.ParseBool(account.Annotations["kubernetes.io/enforce-mountable-secrets"]); !enforce {
		return nil
	}
	for _, use := range uses {
		what := "secret"
		listed := slices.ContainsFunc(account.Secrets, func(ref corev1.ObjectReference) bool { return ref.Name == use.secret })
		if use.pull {
			what, listed = "imagePullSecret", slices.Contains(account.ImagePullSecrets, corev1.LocalObjectReference{Name: use.secret})
		}
		if !listed {
			return fmt.Errorf("%s%q is not allowed because service account %s does not reference that %s", use.place, use.secret, account.Name, what)
		}
	}
	return nil
}

// checkMirror keeps a node from gaining credentials by announcing a pod of its own.
func checkMirror(spec *corev1.PodSpec) error {
	switch {
	case spec.ServiceAccountName != "":
		return errors.New("a mirror pod may not reference service accounts")
	case len(secretUses(spec))+len(ephemeralSecretUses(spec)) > 0, slices.ContainsFunc(spec.Volumes, needsSecret):
		return errors.New("a mirror pod may not reference secrets")
	case slices.ContainsFunc(spec.Volumes, projectsToken):
		return errors.New("a mirror pod may not use ServiceAccountToken volume projections")
	}
	return nil
}

// needsSecret reports whether a volume projects a secret, or hands one to its driver.
func needsSecret(v corev1.Volume) bool {
	return v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(p corev1.VolumeProjection) bool { return p.Secret != nil }) ||
		v.CSI != nil && v.CSI.NodePublishSecretRef != nil ||
		v.AzureFile != nil && v.AzureFile.SecretName != "" ||
		v.CephFS != nil && v.CephFS.SecretRef != nil ||
		v.Cinder != nil && v.Cinder.SecretRef != nil ||
		v.FlexVolume != nil && v.FlexVolume.SecretRef != nil ||
		v.ISCSI != nil && v.ISCSI.SecretRef != nil ||
		v.RBD != nil && v.RBD.SecretRef != nil ||
		v.ScaleIO != nil && v.ScaleIO.SecretRef != nil ||
		v.StorageOS != nil && v.StorageOS.SecretRef != nil
}

func projectsToken(v corev1.Volume) bool {
	return v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(p corev1.VolumeProjection) bool { return p.ServiceAccountToken != nil })
}
