// Package infiniband holds the tests that go through a real kernel's QP0 and
// QP1, inside the virtual machine of interop/lab/ibvm. They do nothing anywhere
// else. To run them:
//
//	go test -tags interop -run TestKernelInfiniBand -v ./interop
package infiniband
