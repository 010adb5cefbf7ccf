// Package binary has the name of a package that generated code imports.
package binary

type Millivolts int16
