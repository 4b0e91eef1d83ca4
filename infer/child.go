package infer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"edged/infer/litert"
)

// trialTimeout allows for compiling shaders on a slow device.
const trialTimeout = time.Minute

// Child returns a command that calls ServeTrial with these arguments and its standard output.
type Child func(ctx context.Context, modelPath string, options litert.Options, duration time.Duration) *exec.Cmd

// try runs a trial in a child, where a driver that crashes or hangs does no harm. It ends the trial as soon as
// the GPU turns out to be software, unless that is allowed.
func (child Child) try(ctx context.Context, modelPath string, options litert.Options, duration time.Duration, allowSoftware bool) (Trial, error) {
	ctx, stop := context.WithTimeoutCause(ctx, trialTimeout+duration, fmt.Errorf("gave no answer in %s", trialTimeout))
	defer stop()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	var output bytes.Buffer
	logReader, logWriter := io.Pipe()
	command := child(ctx, modelPath, options, duration)
	command.Stdout, command.Stderr, command.WaitDelay = &output, logWriter, time.Second
	ended := make(chan error, 1)
	go func() {
		ended <- command.Run()
		logWriter.Close()
	}()
	var log trialLog
	for lines := bufio.NewScanner(logReader); lines.Scan(); {
		if log.read(lines.Text()); log.software && !allowSoftware {
			abort(fmt.Errorf("%s is a software renderer", log.adapter))
		}
	}
	logReader.Close()

	err := <-ended
	if ctx.Err() != nil {
		return Trial{}, context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return Trial{}, log.failure(exit, options.GPU)
	}
	var trial Trial
	if err == nil {
		err = gob.NewDecoder(&output).Decode(&trial)
	}
	trial.Adapter = log.adapter
	return trial, err
}

// trialLog is what a child's standard error reveals. LiteRT has no call that names the GPU.
type trialLog struct {
	adapter, signal, last string
	software              bool
}

var (
	adapterLine = regexp.MustCompile(`Selected adapter: (.*?), arch=`)
	signalLine  = regexp.MustCompile(`^SIG[A-Z]+: .*`)
)

func (l *trialLog) read(line string) {
	if match := adapterLine.FindStringSubmatch(line); match != nil {
		l.adapter, l.software = match[1], strings.Contains(line, "CPU / Software")
	}
	if l.signal == "" {
		l.signal = signalLine.FindString(line)
	}
	l.last = line
}

// failure takes any other exit status than 1 for a crash: Go exits with 2 after a signal in C code.
func (l *trialLog) failure(exit *exec.ExitError, gpu bool) error {
	switch {
	case exit.ExitCode() != 1:
		return fmt.Errorf("crashed (%s)", cmp.Or(l.signal, exit.String()))
	case gpu && l.adapter == "":
		return errors.New("was not found (it needs libvulkan1, a Vulkan driver and access to the device)")
	}
	return reportedError(strings.TrimPrefix(l.last, "edged: "))
}

// reportedError is a child's own account of its failure. The other errors of a trial continue a sentence.
type reportedError string

func (e reportedError) Error() string { return string(e) }
