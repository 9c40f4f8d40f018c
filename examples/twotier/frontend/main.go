// Frontend answers each visitor with what its back end says, which it finds by the name in $BACKEND.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	// A Service spreads connections, not requests, so each request gets its own.
	client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	http.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		response, err := client.Get(os.Getenv("BACKEND"))
		if err != nil {
			log.Print(err)
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer response.Body.Close()
		fmt.Fprint(w, "The back end says: ")
		_, _ = io.Copy(w, response.Body)
	})
	server := &http.Server{Addr: ":8080", ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
