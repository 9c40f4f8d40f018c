package auth

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/authentication/user"
)

func written(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTokenFilesAsPeopleTypeThem(t *testing.T) {
	const plain = `s3cret,ann,1,"a,b"`
	for text, want := range map[string]string{
		plain:                            `ann ["a" "b"]`,
		` s3cret , ann , 1, "a, b"`:      `ann ["a" "b"]`,
		"# staff\n,,,\n" + plain + "\n ": `ann ["a" "b"]`,
		plain + ",":                      `ann ["a" "b"]`,
		"#" + plain:                      "nobody",
		"Token,User,UID\n" + plain:       "line 1 is a heading",
		"s3cret;ann;1":                   "line 1 must be token,user,uid",
	} {
		got := "nobody"
		if tokens, err := readTokenFile(written(t, text)); err != nil {
			got = err.Error()
		} else if response, ok, _ := tokens.AuthenticateToken(t.Context(), "s3cret"); ok {
			got = fmt.Sprintf("%s %q", response.User.GetName(), response.User.GetGroups())
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzTokenFile(f *testing.F) {
	f.Add("\nother,bob,2,\"a,b\"\r\n")
	f.Add("\ns3cret,bob,2")
	f.Fuzz(func(t *testing.T, rest string) {
		tokens, err := readTokenFile(written(t, "s3cret,ann,1\n"+rest))
		if err != nil {
			if strings.Contains(err.Error(), "s3cret") {
				t.Errorf("the error shows a token: %v", err)
			}
			return
		}
		if response, ok, _ := tokens.AuthenticateToken(t.Context(), "s3cret"); !ok || response.User.GetName() != "ann" || response.User.GetGroups() != nil {
			t.Errorf("later lines made ann %v", response)
		}
		if _, ok, _ := tokens.AuthenticateToken(t.Context(), ""); ok {
			t.Error("the empty token is let in")
		}
	})
}

const policyLine = `{"apiVersion":"` + policyVersion + `","kind":"Policy","spec":{"user":"*","namespace":"*","resource":"*","readonly":true}}`

func TestASecondPolicyOnALineIsNotDropped(t *testing.T) {
	if _, err := readPolicies(written(t, policyLine+policyLine)); err == nil || !strings.Contains(err.Error(), ":1: a line must be one Policy") {
		t.Errorf("got %v", err)
	}
}

func FuzzPolicyFile(f *testing.F) {
	f.Add("# all may read\n" + policyLine + "\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		all, _ := readPolicies(written(t, text))
		if rules, _ := all.Rules(t.Context(), &user.DefaultInfo{}, ""); len(rules) > 0 {
			t.Errorf("a caller with no name and no group may %v", rules)
		}
	})
}
