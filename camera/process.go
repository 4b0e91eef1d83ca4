package camera

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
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

// workerSettings keep OpenCV's libraries to one thread and one heap: more cost CPU and memory, and gain nothing.
// Go gets a processor for each goroutine that blocks in C, so that none waits for its monitor thread.
var workerSettings = []string{
	"OPENBLAS_NUM_THREADS=1", "OPENCV_OPENCL_RUNTIME=disabled", "OPENCV_LOG_LEVEL=SILENT",
	"MALLOC_ARENA_MAX=1", "GOMAXPROCS=4", "LIBCAMERA_LOG_LEVELS=*:ERROR",
}

// timerSlack is how late the worker's timers may be. Without any, Go's monitor thread wakes dozens of times during each call into C.
const timerSlack = 2 * time.Millisecond

// reapWait is how long a killed worker is waited for. One that is stuck in a driver ends only when that lets go.
const reapWait = 500 * time.Millisecond

// process is one running worker. Only amend may be called while another goroutine uses it.
type process struct {
	command *exec.Cmd
	// ended is closed once the command's ProcessState is set.
	ended  chan struct{}
	killed bool
	// release undoes the tie to the context.
	release func() bool
	// log is the worker's output: a file in memory, so that what was written before a reply can be read right after it.
	log                    *os.File
	requestPipe, replyPipe *os.File
	replies                *gob.Decoder

	sending  sync.Mutex
	requests *gob.Encoder
	plan     *wire.Plan
}

// start runs a worker until stop, or until ctx ends.
func (w Worker) start(ctx context.Context) (*process, error) {
	if err := w.Check(); err != nil {
		return nil, err
	}
	p := &process{command: exec.CommandContext(ctx, string(w), "serve"), ended: make(chan struct{})}
	if err := p.launch(); err != nil {
		p.closePipes()
		p.log.Close()
		return nil, fmt.Errorf("starting the camera worker: %w", err)
	}
	p.requests, p.replies = gob.NewEncoder(p.requestPipe), gob.NewDecoder(p.replyPipe)
	p.release = context.AfterFunc(ctx, p.closePipes)
	return p, nil
}

func (p *process) launch() error {
	descriptor, err := unix.MemfdCreate("worker-log", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	p.log = os.NewFile(uintptr(descriptor), "worker log")
	_, _ = unix.FcntlInt(uintptr(descriptor), unix.F_SETFL, unix.O_APPEND) // Lets it be emptied under the writer.
	var input, output *os.File
	if input, p.requestPipe, err = os.Pipe(); err != nil {
		return err
	}
	defer input.Close()
	if p.replyPipe, output, err = os.Pipe(); err != nil {
		return err
	}
	defer output.Close()
	_, _ = unix.FcntlInt(output.Fd(), unix.F_SETPIPE_SZ, 1<<18) // A crop in one write. A smaller pipe is only slower.

	c := p.command
	c.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "EDGED_") }), workerSettings...)
	c.Stdin, c.Stdout, c.Stderr, c.ExtraFiles = input, p.log, p.log, []*os.File{output}
	// Ctrl-C is for edged, which then stops the worker. If edged is killed, the kernel does.
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the thread that started the worker ends, so no other goroutine may get that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.ended)
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0) // The worker inherits it.
		err := c.Start()
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0)
		if started <- err; err == nil {
			_ = c.Wait() // The status is in ProcessState.
		}
	}()
	return <-started
}

// send adds the present plan to the request, unless the worker has it.
func (p *process) send(request wire.Request, plan func() *wire.Plan) error {
	p.sending.Lock()
	defer p.sending.Unlock()
	if now := plan(); now != p.plan {
		request.Plan, p.plan = now, now
	}
	return p.requests.Encode(request)
}

// amend sends the present plan without waiting for a reply. A failure shows in ask.
func (p *process) amend(plan func() *wire.Plan) { _ = p.send(wire.Request{PlanOnly: true}, plan) }

// ask gets the next reply, within the timeout from since. If the worker is late or has crashed, it is dead afterwards.
func (p *process) ask(request wire.Request, plan func() *wire.Plan, since time.Time, timeout time.Duration) (reply wire.Reply, err error) {
	deadline := since.Add(timeout)
	if err = errors.Join(p.requestPipe.SetWriteDeadline(deadline), p.replyPipe.SetReadDeadline(deadline)); err == nil {
		err = p.send(request, plan)
	}
	if err == nil {
		err = p.replies.Decode(&reply)
	}
	switch {
	case err == nil && reply.Error == "":
		reply.Captured = reply.Taken.Time()
		_ = p.requestPipe.SetWriteDeadline(time.Time{}) // An amendment may come at any time before the next request.
		return reply, nil
	case err == nil:
		return reply, p.explained(reply.Error)
	}
	if !p.kill() || errors.Is(err, os.ErrDeadlineExceeded) {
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

// kill reports whether the worker has ended.
func (p *process) kill() bool {
	p.killed = true
	_ = p.command.Process.Kill() // It may have ended by itself.
	select {
	case <-p.ended:
		return true
	case <-time.After(reapWait):
		return false
	}
}

// closePipes ends any ask or amend.
func (p *process) closePipes() {
	p.requestPipe.Close()
	p.replyPipe.Close()
}

func (p *process) stop() {
	p.release()
	if !p.killed {
		p.kill()
	}
	p.closePipes()
	p.log.Close()
}
