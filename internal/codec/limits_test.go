package codec

import (
	"strings"
	"testing"
)

func TestDepthCountsOnlyRealNesting(t *testing.T) {
	for text, tooDeep := range map[string]bool{
		strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth):    false,
		strings.Repeat(`{"a":`, MaxDepth+1):                              true,
		`["\"` + strings.Repeat("[", 2*MaxDepth) + `"]`:                  false,
		`["\\",` + strings.Repeat("[", MaxDepth):                         true,
		"[" + strings.Repeat(`{"a":[]},`, 2*MaxDepth) + `{"a":[]}` + "]": false,
	} {
		if err := CheckDepth([]byte(text)); (err != nil) != tooDeep {
			t.Errorf("%.20s…: got %v", text, err)
		}
	}
}

func TestAliasesWorkUntilTheyExplode(t *testing.T) {
	if data, _, err := YAMLToJSON([]byte("a: &x {k: v}\nb: *x\nc: {<<: *x}"), true); err != nil || string(data) != `{"a":{"k":"v"},"b":{"k":"v"},"c":{"k":"v"}}` {
		t.Errorf("got %s, %v", data, err)
	}
	nested := "a: &a [x, x]\n"
	for name := 'b'; name <= 'z'; name++ {
		nested += string(name) + ": &" + string(name) + " [" + strings.Repeat("*"+string(name-1)+", ", 9) + "x]\n"
	}
	for name, bomb := range map[string]string{
		"nested": nested, "long string": "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 10000) + "x]",
	} {
		if _, _, err := YAMLToJSON([]byte(bomb), false); err == nil || !strings.Contains(err.Error(), "excessive aliasing") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
