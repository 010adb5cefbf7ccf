// Package interop tests madstack against real peers: ibsim, OpenSM and the
// infiniband-diags tools. The tests are behind a build tag:
//
//	go test -tags interop ./interop/...
//
// A test whose peer is not installed is skipped, and names the Debian package.
// With CI=true it fails instead. The directory lab holds the tools that the
// tests run their peers with.
package interop
