// Package fuzz holds the project's fuzz targets, and no other code.
//
// Plain go test runs their seeds. To search, run every target, or those that
// match a pattern, for a time each:
//
//	fuzz/run 5m
//	fuzz/run 30s RMPP
//
// A failing input is saved under testdata/fuzz, where it stays as a test.
package fuzz
