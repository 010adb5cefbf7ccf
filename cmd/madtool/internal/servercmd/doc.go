// Package servercmd holds the commands that run until they are stopped.
package servercmd
