package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"edged/infer"
	"edged/infer/litert"
	"edged/internal/layout"
)

// trialCommand is the child process in which edged tries an accelerator.
type trialCommand struct {
	GPU      bool
	Threads  int
	Duration time.Duration
	Model    string `arg:""`
}

func (c trialCommand) Run() error {
	prefix, err := layout.OfProgram()
	if err != nil {
		return err
	}
	return infer.ServeTrial(os.Stdout, prefix.Runtime(), c.Model, litert.Options{GPU: c.GPU, Threads: c.Threads}, c.Duration)
}

func trialChild(ctx context.Context, modelPath string, options litert.Options, duration time.Duration) *exec.Cmd {
	return exec.CommandContext(ctx, "/proc/self/exe", "trial",
		fmt.Sprint("--gpu=", options.GPU), fmt.Sprint("--threads=", options.Threads), fmt.Sprint("--duration=", duration), "--", modelPath)
}

// gpuCommand is the child process in which a model runs on the GPU.
type gpuCommand struct{}

func (gpuCommand) Run() error {
	prefix, err := layout.OfProgram()
	if err != nil {
		return err
	}
	return infer.ServeGPU(os.Stdin, os.Stdout, prefix.Runtime())
}

func gpuChild() *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", Args: []string{os.Args[0], "gpu"}}
}

func (s setup) teachChild(ctx context.Context, examples, output string) *exec.Cmd {
	command := exec.CommandContext(ctx, "/proc/self/exe", "teach", "--json", "--output="+output, "--", examples)
	command.Env = append(os.Environ(), fmt.Sprint("EDGED_THREADS=", s.Threads))
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}
