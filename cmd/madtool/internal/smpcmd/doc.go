// Package smpcmd holds the commands that ask a single node or port about itself, or change its link.
package smpcmd
