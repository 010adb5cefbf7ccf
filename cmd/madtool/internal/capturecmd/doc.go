// Package capturecmd holds the commands that read packet captures.
package capturecmd
