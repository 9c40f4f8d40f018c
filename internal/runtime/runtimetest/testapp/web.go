package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

func webStep(verb, arg string) error {
	switch verb {
	case "serve": // serve ADDRESS answers HTTP in the background, with "HOSTNAME CLIENT-IP" but for the paths in pages.
		listener, err := net.Listen("tcp", arg)
		if err == nil {
			go func() { _ = http.Serve(listener, pages()) }()
		}
		return err
	case "api": // api URL is get with the pod's token and authority.
		const mounted = "/var/run/secrets/kubernetes.io/serviceaccount/"
		token, tokenErr := os.ReadFile(mounted + "token")
		authority, authorityErr := os.ReadFile(mounted + "ca.crt")
		trusted := x509.NewCertPool()
		trusted.AppendCertsFromPEM(authority)
		return errors.Join(tokenErr, authorityErr, get(arg, http.Header{"Authorization": {"Bearer " + string(token)}}, trusted))
	}
	return get(arg, http.Header{}, nil) // get URL
}

func get(url string, header http.Header, trusted *x509.CertPool) error {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header = header
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: trusted}}
	response, err := (&http.Client{Timeout: 20 * time.Second, Transport: transport}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

func pages() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		hostname, _ := os.Hostname()
		client, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprintln(w, hostname, client)
	})
	mux.HandleFunc("/request/", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(io.MultiWriter(w, os.Stdout), r.Method, r.RequestURI)
	})
	mux.HandleFunc("/link", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, `<a href="/request">here</a>`) })
	mux.HandleFunc("/broken", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	return mux
}
