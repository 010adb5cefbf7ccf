// Package browser tests the page of "madtool web" and "check -o html" in Debian's chromium:
//
//	go test -tags interop ./interop/browser
//
// The tests find things as a screen reader does, by role and name. Each also fails if the
// page writes to the console, breaks its security policy, or asks another origin for anything.
package browser
