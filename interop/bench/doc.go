// Package bench measures madtool beside the C tools, each in turn in the same run:
//
//	go test -tags interop ./interop/bench -run '^$' -bench . -timeout 1h [-topology FILE] [-runs N]
//
// It prints the table in docs/performance.md.
package bench
