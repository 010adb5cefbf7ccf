// Package guest holds the tests that run on a real kernel, inside the virtual
// machine of interop/lab/vm. They do nothing anywhere else. To run them:
//
//	go test -tags interop -run TestKernel -v ./interop
package guest
