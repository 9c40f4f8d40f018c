package volume

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
)

// The clock of a synctest bubble starts in the year 2000.
func TestATokenIsRenewedWhenTheClockIsSetBack(t *testing.T) {
	var tokens Tokens
	server := &issuer{}
	expect := func(t *testing.T, want string) {
		if got, _, err := tokens.Get(t.Context(), server, &corev1.Pod{}, &corev1.ServiceAccountTokenProjection{}); got != want {
			t.Errorf("got token %s, %v; want %s", got, err, want)
		}
	}
	expect(t, "1")
	synctest.Test(t, func(t *testing.T) {
		expect(t, "2")
		expect(t, "2")
	})
	expect(t, "3")
}

func TestOneKeyCannotBeProjectedWithoutEnd(t *testing.T) {
	var items []corev1.KeyToPath
	for i := range 65 {
		items = append(items, corev1.KeyToPath{Key: "k", Path: fmt.Sprint(i)})
	}
	err := (&projector{files: map[string]file{}}).addKeys(map[string][]byte{"k": make([]byte, 1<<20)}, items, nil, "")
	if err == nil || !strings.Contains(err.Error(), "more than 64 MiB") {
		t.Errorf("got %v", err)
	}
}
