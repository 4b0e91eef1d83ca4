package testkit

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Patience is how long tests wait for something that must happen. No test depends on speed.
const Patience = time.Minute

// Output collects what a process writes.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Lines returns the complete lines so far.
func (o *Output) Lines() []string {
	lines := strings.Split(o.String(), "\n")
	return lines[:len(lines)-1]
}

// Process is a program that is killed when its test ends.
type Process struct {
	Stdout, Stderr Output

	t       testing.TB
	command *exec.Cmd
	ended   chan struct{}
}

// Start runs a program with more variables. It has neither the EDGED_ ones nor the state directory of whoever runs the tests.
func Start(t testing.TB, env []string, program string, arguments ...string) *Process {
	t.Helper()
	p := &Process{t: t, command: exec.CommandContext(t.Context(), program, arguments...), ended: make(chan struct{})}
	env = append([]string{"XDG_STATE_HOME=" + t.TempDir(), "EDGED_HTTP_LISTEN=off"}, env...)
	p.command.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "EDGED_") }), env...)
	p.command.Stdout, p.command.Stderr, p.command.WaitDelay = &p.Stdout, &p.Stderr, time.Second
	require.NoError(t, p.command.Start())
	go func() {
		_ = p.command.Wait() // Wait reports the status.
		close(p.ended)
	}()
	t.Cleanup(func() {
		<-p.ended
		assert.NotContains(t, p.Stderr.String(), "DATA RACE")
		if _, isTest := t.(*testing.T); t.Failed() && isTest {
			t.Logf("standard error of %s:\n%s", p.command, &p.Stderr)
		}
	})
	return p
}

// Run runs a program to its successful end.
func Run(t testing.TB, env []string, program string, arguments ...string) *Process {
	t.Helper()
	p := Start(t, env, program, arguments...)
	require.Zero(t, p.Wait(), "exit status of %s: %s", p.command, &p.Stderr)
	return p
}

// Wait returns the exit status, or -1 after a signal.
func (p *Process) Wait() int {
	<-p.ended
	return p.command.ProcessState.ExitCode()
}

// CPUTime returns what the ended process and its children have used.
func (p *Process) CPUTime() time.Duration {
	<-p.ended
	return p.command.ProcessState.UserTime() + p.command.ProcessState.SystemTime()
}

// PeakMemory returns the most bytes that the ended process, or one of its children, has had resident.
func (p *Process) PeakMemory() int64 {
	<-p.ended
	return p.command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
}

// Signal sends a signal.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.command.Process.Signal(signal))
}

// Stop sends a signal and waits.
func (p *Process) Stop(signal syscall.Signal) int {
	p.t.Helper()
	p.Signal(signal)
	select {
	case <-p.ended:
	case <-time.After(Patience):
		require.FailNow(p.t, "the process does not stop")
	}
	return p.Wait()
}

// Family returns the process, followed by its children.
func (p *Process) Family() []procfs.Proc {
	p.t.Helper()
	self, err := procfs.NewProc(p.command.Process.Pid)
	require.NoError(p.t, err)
	all, err := procfs.AllProcs()
	require.NoError(p.t, err)
	return append([]procfs.Proc{self}, slices.DeleteFunc(all, func(other procfs.Proc) bool {
		stat, err := other.Stat()
		return err != nil || stat.PPID != self.PID
	})...)
}

// Until waits for a condition.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for end := time.Now().Add(Patience); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(end), "gave up waiting for %s", what)
	}
}

// Await waits for text to appear in an output.
func Await(t testing.TB, output *Output, text string) {
	t.Helper()
	Until(t, text, func() bool { return strings.Contains(output.String(), text) })
}
