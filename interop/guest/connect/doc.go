// Package connect holds the tests of connections and queue pairs that run on a
// real kernel, in two wired guests of interop/lab/vm. The tests named OurCM run
// in the guest without ib_cm, and the rest in the other. To run them:
//
//	go test -tags interop -run TestKernelConnections -v ./interop
package connect
