package web

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// basePolicy allows nothing. The served page and the saved one each add their own scripts and styles.
const basePolicy = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'"

var securityHeaders = map[string]string{
	"Content-Security-Policy": basePolicy + "; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'; trusted-types 'none'",
	"Cache-Control":                "private, no-cache",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
}

// guard sets the security headers, and passes on only requests that read and that name a known host.
func guard(names []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		switch host := hostName(r.Host); {
		case !isKnownHost(host, names):
			http.Error(w, fmt.Sprintf("This page is not served under the name %.255q. Use its IP address, or allow the name: madtool web --allow-host NAME", host), http.StatusForbidden)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "This page only reads.", http.StatusMethodNotAllowed)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// hostName drops the port, which a tunnel or a proxy changes.
func hostName(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}

// isKnownHost stops DNS rebinding, by which a site points its own name at this server to read it
// through a visitor's browser. An address or localhost cannot be such a name.
func isKnownHost(host string, names []string) bool {
	_, notAddress := netip.ParseAddr(host)
	return notAddress == nil || host == "localhost" || slices.ContainsFunc(names, func(name string) bool { return host != "" && hostName(name) == host })
}
