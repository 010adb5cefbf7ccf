// Package fabriccmd holds the commands that read a whole fabric, or some of its hosts, and judge it.
package fabriccmd
