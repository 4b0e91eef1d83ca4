// Command edged-camera does edged's pixel work, in a process that edged can kill.
package main

import (
	"fmt"
	"os"
	"syscall"

	"edged/camera/wire"
	"edged/camera/worker"
)

func main() {
	if len(os.Args) != 2 || os.Args[1] != "serve" {
		fmt.Fprintln(os.Stderr, "edged starts edged-camera by itself: see `edged --help`")
		os.Exit(2)
	}
	syscall.CloseOnExec(wire.ReplyDescriptor) // GStreamer starts a program of its own, which must not keep the pipe open.
	if err := worker.Serve(os.Stdin, os.NewFile(wire.ReplyDescriptor, "replies")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
