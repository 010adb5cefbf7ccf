//go:build !linux

package main

import "os"

func widenPipe(*os.File) {}
