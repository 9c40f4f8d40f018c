package pki

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// The clock of a synctest bubble starts in the year 2000, so entering one sets it back and leaving sets it ahead.
func TestCertificatesFollowAClockThatIsSet(t *testing.T) {
	authority, err := LoadAuthority("", "ca")
	if err != nil {
		t.Fatal(err)
	}
	current := authority.ClientCertificate("user")
	checkValid := func(t *testing.T) {
		certificate, err := current()
		if err != nil {
			t.Fatal(err)
		}
		if now, leaf := time.Now(), certificate.Leaf; now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
			t.Errorf("at %v the certificate is for %v to %v", now, leaf.NotBefore, leaf.NotAfter)
		}
	}
	checkValid(t)
	synctest.Test(t, func(t *testing.T) {
		checkValid(t)
		if err := authority.CheckClock(); err == nil || !strings.Contains(err.Error(), "clock says 2000-01-01") {
			t.Errorf("got %v", err)
		}
	})
	checkValid(t)
	if err := authority.CheckClock(); err != nil {
		t.Error(err)
	}
}
