package nodeconfig

import (
	"encoding/json"
	"testing"
)

// Settings that are accepted are accepted again as they were understood, defaults and all.
func FuzzKubeletConfiguration(f *testing.F) {
	f.Add("maxPods: 20\nevictionHard: {memory.available: 5%, nodefs.available: 1Gi}\nclusterDNS: [10.0.0.1]\n")
	f.Add("kubeReserved: {cpu: 100m, pid: '9'}\nreservedSystemCPUs: 0-1\ncontainerLogMaxSize: 1Mi\naddress: '::1'\nimageMinimumGCAge: 1m\n")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Load(sourcesOf(t, map[string]string{"main.yaml": heading + text}))
		if err != nil {
			return
		}
		if held := s.HeldBack(MemoryAvailable, 1<<30); held < 0 {
			t.Errorf("%d bytes are held back", held)
		}
		s.APIVersion, s.Kind = apiVersion, kind
		understood, err := json.Marshal(s.KubeletConfiguration)
		if err == nil {
			_, err = Load(sourcesOf(t, map[string]string{"main.yaml": string(understood)}))
		}
		if err != nil {
			t.Errorf("%s: %v", understood, err)
		}
	})
}
