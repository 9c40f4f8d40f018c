package runtime

import (
	"bytes"
	"os"
)

// AppArmor chooses a profile. The zero value leaves that to the runtime, which may apply none.
type AppArmor struct {
	RuntimeDefault, Unconfined bool
	// Profile names one that is loaded on the host.
	Profile string
}

// NoAppArmor is why a machine cannot apply a profile, in the kubelet's words.
const NoAppArmor = "AppArmor is not enabled on the host"

// HasAppArmor reports whether the kernel enforces profiles.
func HasAppArmor() bool {
	enabled, _ := os.ReadFile("/sys/module/apparmor/parameters/enabled")
	return bytes.HasPrefix(enabled, []byte("Y"))
}
