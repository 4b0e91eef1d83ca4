package camera

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"edged/camera/wire"
)

// Worker is the path of edged-camera.
type Worker string

// Check fails if the program is not there.
func (w Worker) Check() error {
	if _, err := exec.LookPath(string(w)); err != nil {
		return fmt.Errorf("the camera worker %s is missing: `make build` or `make install` puts it beside edged", w)
	}
	return nil
}

// workerSettings keep OpenCV and its libraries to one thread and one heap: more cost CPU and memory, and gain nothing.
var workerSettings = []string{
	"OPENCV_FOR_THREADS_NUM=1", "OPENBLAS_NUM_THREADS=1", "OPENCV_OPENCL_RUNTIME=disabled", "OPENCV_LOG_LEVEL=SILENT",
	"MALLOC_ARENA_MAX=1", "GOMAXPROCS=2",
}

// process is one running worker.
type process struct {
	command  *exec.Cmd
	requests *gob.Encoder
	replies  *gob.Decoder
	pipe     *os.File
	// log is the worker's output: a file in memory, so that what was written before a reply can be read right after it.
	log  *os.File
	plan *wire.Plan
}

// start runs a worker until stop, or until ctx ends.
func (w Worker) start(ctx context.Context) (p *process, err error) {
	if err := w.Check(); err != nil {
		return nil, err
	}
	descriptor, err := unix.MemfdCreate("worker-log", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	log := os.NewFile(uintptr(descriptor), "worker log")
	_, _ = unix.FcntlInt(uintptr(descriptor), unix.F_SETFL, unix.O_APPEND) // Lets it be emptied under the writer.
	pipe, workerEnd, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	defer workerEnd.Close()
	_, _ = unix.FcntlInt(workerEnd.Fd(), unix.F_SETPIPE_SZ, 1<<18) // A crop in one write. A smaller pipe is only slower.

	command := exec.CommandContext(ctx, string(w), "serve")
	command.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "EDGED_") }), workerSettings...)
	command.Stdout, command.Stderr, command.ExtraFiles = log, log, []*os.File{workerEnd}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for edged, which then stops the worker.
	requests, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the camera worker: %w", err), log.Close(), pipe.Close())
	}
	return &process{command: command, requests: gob.NewEncoder(requests), replies: gob.NewDecoder(pipe), pipe: pipe, log: log}, nil
}

// ask gets the next reply. If the worker is late or has crashed, it is dead afterwards.
func (p *process) ask(open *wire.Source, plan *wire.Plan, timeout time.Duration) (reply wire.Reply, err error) {
	request := wire.Request{Open: open}
	if plan != p.plan {
		request.Plan, p.plan = plan, plan
	}
	err = errors.Join(p.pipe.SetReadDeadline(time.Now().Add(timeout)), p.requests.Encode(request))
	if err == nil {
		err = p.replies.Decode(&reply)
	}
	switch {
	case err == nil && reply.Error == "":
		return reply, nil
	case err == nil:
		return reply, p.explained(reply.Error)
	}
	p.kill()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return reply, p.explained(fmt.Sprintf("no frame for %s", timeout))
	}
	const loaderFailed = 127
	if p.command.ProcessState.ExitCode() == loaderFailed {
		return reply, fmt.Errorf("%w: %w", p.explained("the camera worker cannot start"), ErrNoLibrary)
	}
	return reply, p.explained(fmt.Sprintf("the camera worker ended with %s", p.command.ProcessState))
}

// ErrNoLibrary marks a failure that is the installation's, not the source's.
var ErrNoLibrary = errors.New("`make build` installs OpenCV and builds the worker for it")

var logPrefix = regexp.MustCompile(`^(\[[^]]*\] *)+`)

// explained adds the first thing that the worker's libraries said, which is where FFmpeg names a cause.
func (p *process) explained(failure string) error {
	line, _, _ := strings.Cut(strings.TrimSpace(p.takeLog()), "\n")
	if line != "" {
		failure += " (" + logPrefix.ReplaceAllString(line, "") + ")"
	}
	return errors.New(redact(failure))
}

// takeLog returns the start of the worker's output since the last call.
func (p *process) takeLog() string {
	text := make([]byte, 4096)
	n, _ := p.log.ReadAt(text, 0) // Short at the end of the file.
	if n > 0 {
		_ = p.log.Truncate(0)
	}
	return string(text[:n])
}

func (p *process) dead() bool { return p.command.ProcessState != nil }

func (p *process) kill() {
	if !p.dead() {
		_ = p.command.Process.Kill()
		_ = p.command.Wait() // The status is in ProcessState.
	}
}

func (p *process) stop() {
	p.kill()
	p.pipe.Close()
	p.log.Close()
}
