package bootstraptoken

import (
	"context"
	"crypto/subtle"
	"regexp"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// allowedGroup keeps whoever can write a Secret in kube-system from choosing any group, such as system:masters.
var allowedGroup = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\A` + Group + `:[a-z0-9:-]{0,255}[a-z0-9]\z`) })

// Authenticator lets in the holders of tokens.
func Authenticator(c client.Interface) authenticator.Token {
	return authenticator.TokenFunc(func(ctx context.Context, text string) (*authenticator.Response, bool, error) {
		shown, err := Parse(text)
		if err != nil {
			return nil, false, nil
		}
		secret, _ := client.Secrets.On(c).Get(ctx, metav1.NamespaceSystem, SecretName(shown.ID))
		grant, valid := Read(secret, time.Now())
		if !valid || !grant.Authenticates || subtle.ConstantTimeCompare([]byte(grant.Secret), []byte(shown.Secret)) != 1 ||
			slices.ContainsFunc(grant.Groups, func(group string) bool { return !allowedGroup().MatchString(group) }) {
			return nil, false, nil
		}
		groups := append(grant.Groups, Group)
		slices.Sort(groups)
		return &authenticator.Response{User: &user.DefaultInfo{Name: "system:bootstrap:" + grant.ID, Groups: slices.Compact(groups)}}, true, nil
	})
}
