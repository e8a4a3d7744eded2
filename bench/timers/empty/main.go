// Command empty serves a no-op handler at the address in its argument, to measure the maximum throughput of net/http.
// A numeric query string sets the response size in bytes, which is streamed in chunks as latentd does.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
)

func main() {
	buffer := make([]byte, 256<<10)
	log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "" {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, "{}\n")
			return
		}
		for err := error(nil); err == nil; {
			_, err = r.Body.Read(buffer)
		}
		for remainingBytes, _ := strconv.Atoi(r.URL.RawQuery); remainingBytes > 0; remainingBytes -= len(buffer) {
			_, _ = w.Write(buffer[:min(remainingBytes, len(buffer))])
		}
	})))
}
