// Package history names the versions of a pod template and keeps them as ControllerRevisions.
package history

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

// Hash returns a short name for a template. Raising the collision count gives another.
func Hash(template *corev1.PodTemplateSpec, collisions *int32) string {
	hash := fnv.New32a()
	// JSON omits unset fields, so the hash stays the same when the API gains new ones.
	_ = json.NewEncoder(hash).Encode(template) // an API type always encodes
	if count := ptr.Deref(collisions, 0); count > 0 {
		fmt.Fprint(hash, count)
	}
	return utilrand.SafeEncodeString(strconv.FormatUint(uint64(hash.Sum32()), 10))
}

// Name joins an owner's name and a hash into a valid object name.
func Name(owner, hash string) string {
	room := validation.DNS1123SubdomainMaxLength - len(hash) - 1
	if len(owner) > room {
		owner = strings.TrimRight(owner[:room], ".")
	}
	return owner + "-" + hash
}
