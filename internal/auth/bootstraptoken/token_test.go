package bootstraptoken

import (
	"regexp"
	"testing"
	"time"
)

func FuzzJoinToken(f *testing.F) {
	f.Add("abcdef.0123456789abcdef", "2030-01-01T00:00:00Z")
	f.Add("abcdef.0123456789abcdef", "0001-01-01T00:00:00Z")
	f.Add("abc/ef.0123456789abcdef", "never")
	form, now := regexp.MustCompile(`\A[a-z0-9]{6}\.[a-z0-9]{16}\z`), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text, expiry string) {
		token, err := Parse(text)
		if (err == nil) != form.MatchString(text) || err == nil && token.String() != text {
			t.Fatalf("got %v, %v", token, err)
		}
		secret := Grant{Token: token}.Object()
		secret.Data[expiryKey] = []byte(expiry)
		expires, dateErr := time.Parse(time.RFC3339, expiry)
		if _, valid := Read(secret, now); valid != (err == nil && (expiry == "" || dateErr == nil && expires.After(now))) {
			t.Errorf("valid is %v", valid)
		}
	})
}
