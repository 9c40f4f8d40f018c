package logfile

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ParseQuery reads the query of a request for logs.
func ParseQuery(query url.Values) (*corev1.PodLogOptions, error) {
	var problems []error
	flag := func(name string) bool {
		value := query.Get(name)
		return query.Has(name) && value != "false" && value != "0"
	}
	number := func(name string, least int64) *int64 {
		if !query.Has(name) {
			return nil
		}
		value, err := strconv.ParseInt(query.Get(name), 10, 64)
		if err != nil || value < least {
			problems = append(problems, fmt.Errorf("%s must be a whole number of at least %d", name, least))
		}
		return &value
	}
	options := &corev1.PodLogOptions{
		Follow: flag("follow"), Previous: flag("previous"), Timestamps: flag("timestamps"),
		TailLines: number("tailLines", 0), LimitBytes: number("limitBytes", 1), SinceSeconds: number("sinceSeconds", 1),
	}
	if query.Has("sinceTime") {
		since, err := time.Parse(time.RFC3339, query.Get("sinceTime"))
		if err != nil {
			problems = append(problems, errors.New("sinceTime must be a time in RFC 3339 form"))
		}
		options.SinceTime = &metav1.Time{Time: since}
	}
	switch stream := query.Get("stream"); stream {
	case "", corev1.LogStreamAll:
	case corev1.LogStreamStdout, corev1.LogStreamStderr:
		options.Stream = &stream
	default:
		problems = append(problems, errors.New("stream must be All, Stdout or Stderr"))
	}
	return options, errors.Join(problems...)
}
