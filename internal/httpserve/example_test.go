package httpserve_test

import (
	"fmt"
	"net/http"

	"github.com/madstack/madstack/internal/httpserve"
)

func ExampleAcceptsGzip() {
	for _, offer := range []string{"br, gzip", "gzip; q=0", ""} {
		fmt.Println(httpserve.AcceptsGzip(&http.Request{Header: http.Header{"Accept-Encoding": {offer}}}))
	}
	// Output:
	// true
	// false
	// false
}
