package pullsecret

import (
	"strings"
	"testing"
)

func FuzzLoginsStayWithTheirRegistry(f *testing.F) {
	f.Add(`{"auths":{"https://a.test/v1/":{"auth":"dTpw"},"*.test:1/x":{"username":"u"}}}`, "a.test/app:1")
	f.Fuzz(func(t *testing.T, config, image string) {
		own, err := Parse(secretOf(`{"auths":{"own.test":{"username":"own"}}}`))
		if given := For(image, own); err != nil || (len(given) == 1) != strings.HasPrefix(image, "own.test/") {
			t.Errorf("%q gets %v, %v", image, given, err)
		}
		logins, err := Parse(secretOf(config))
		if given := For(image, logins); len(given) > len(logins) || err != nil && logins != nil {
			t.Errorf("%v gave %v, %v", logins, given, err)
		}
	})
}
