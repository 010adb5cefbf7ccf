// This file keeps the directory, whose kernel module is under the GPL, out of
// madstack's Go module: "go get" does not download it. There is no Go code here.
module simib
