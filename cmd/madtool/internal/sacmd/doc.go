// Package sacmd holds the commands that talk to the subnet administrator.
package sacmd
