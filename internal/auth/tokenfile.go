package auth

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/token/tokenfile"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

// readTokenFile names a fault by its line, never by its text.
func readTokenFile(path string) (authenticator.Token, error) {
	text, err := manifest.ReadText(path)
	if err != nil {
		return nil, err
	}
	reader := csv.NewReader(bytes.NewReader(text))
	reader.FieldsPerRecord, reader.TrimLeadingSpace, reader.Comment = -1, true, '#'
	users := map[string]*user.DefaultInfo{}
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return tokenfile.New(users), nil
		} else if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		for i := range record {
			record[i] = strings.TrimSpace(record[i])
		}
		if strings.Join(record, "") == "" {
			continue
		}
		if strings.EqualFold(record[0], "token") {
			return nil, fmt.Errorf("line %d is a heading, which would let in anyone who shows its first word: remove it", line)
		}
		if len(record) < 3 || len(record) > 4 && strings.Join(record[4:], "") != "" || record[0] == "" || record[1] == "" {
			return nil, fmt.Errorf(`line %d must be token,user,uid or token,user,uid,"group1,group2", with commas between the columns`, line)
		}
		if users[record[0]] != nil {
			return nil, fmt.Errorf("line %d repeats a token: give each user its own", line)
		}
		who := &user.DefaultInfo{Name: record[1], UID: record[2]}
		for group := range strings.SplitSeq(strings.Join(record[3:], ""), ",") {
			if group = strings.TrimSpace(group); group != "" {
				who.Groups = append(who.Groups, group)
			}
		}
		users[record[0]] = who
	}
}
