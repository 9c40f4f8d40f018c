package oci

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

func TestAppArmorIsEnforcedOrRefused(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		pod := f.pod(podConfig{})
		under := func(profile runtime.AppArmor) config { return config{Security: runtime.Security{AppArmor: profile}} }
		_, err := f.tryStart(pod, under(runtime.AppArmor{Profile: "pinnace-test-absent"}))
		if !runtime.HasAppArmor() {
			contains(t, err, runtime.NoAppArmor)
			return
		}
		contains(t, err, "apparmor profile not found")
		// Profiles belong to the whole machine, so they are loaded only in one that is thrown away.
		if os.Getenv("PINNACE_TEST_DISPOSABLE") == "" {
			return
		}
		parser := exec.Command("apparmor_parser", "--replace", "--skip-cache")
		parser.Stdin = strings.NewReader("profile no-notes flags=(attach_disconnected) { file, signal, deny /tmp/note w, }")
		must(t, parser.Run())
		contains(t, f.run(pod, under(runtime.AppArmor{Profile: "no-notes"}), "write /tmp/other x", "write /tmp/note x"), "/tmp/note: permission denied")

		standard := under(runtime.AppArmor{RuntimeDefault: true})
		standard.Security.UnmaskedProc = true
		c := f.serving(pod, standard, "write /tmp/note x", "serve :80")
		equal(t, "profile", f.exec(c, "cat /proc/self/attr/current"), defaultProfileName+" (enforce)\n")
		contains(t, f.exec(c, "write /proc/sys/vm/swappiness 60"), "permission denied")
		must(t, f.StopContainer(t.Context(), c.ID, patience))
	})
}
