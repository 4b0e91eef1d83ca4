package camera

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"edged/camera/wire"
	"edged/internal/testkit"
)

// long asks for the longer form of tests that measure.
var long = os.Getenv("LONG") == "1"

// h265 has FFmpeg's options. x265's pool threads lower their priority, and would fall behind on a busy machine.
var h265 = []string{"-vf", "scale=160:120,noise=c0s=9:c0f=t", "-c:v", "libx265", "-tune", "zerolatency", "-x265-params", "pools=none"}

// counter makes frames that show their number, as 4 by 4 bits, and knows when each was made.
type counter struct {
	mu   sync.Mutex
	made []time.Time
}

func (c *counter) frame() *image.Gray {
	c.mu.Lock()
	defer c.mu.Unlock()
	picture := image.NewGray(image.Rect(0, 0, 64, 64))
	for i := range picture.Pix {
		picture.SetGray(i%64, i/64, color.Gray{byte(40 + 175*(len(c.made)>>(i/64/16*4+i%64/16)&1))})
	}
	c.made = append(c.made, time.Now())
	return picture
}

// madeAt reads a crop of the box whole. It is zero for a number that no frame has had.
func (c *counter) madeAt(crop wire.Crop) time.Time {
	number := 0
	for bit := range 16 {
		number |= int(crop.RGB[((bit/4*8+4)*32+bit%4*8+4)*3]>>7) << bit
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if number >= len(c.made) {
		return time.Time{}
	}
	return c.made[number]
}

// countingStream sends a counter's frames through FFmpeg to mediamtx: as H.264, 10 a second and with a key
// frame each second, unless FFmpeg's options say otherwise.
func countingStream(t *testing.T, options ...string) (c *counter, address string) {
	t.Helper()
	c, address = &counter{}, testkit.FreeAddress(t)
	server := testkit.RTSPServer(t, address)
	ffmpeg := exec.CommandContext(t.Context(), "ffmpeg", slices.Concat(
		strings.Fields("-v error -probesize 32 -f rawvideo -pix_fmt gray -s 64x64 -framerate 10 -i - -vf scale=320:240,noise=c0s=9:c0f=t"),
		strings.Fields("-c:v libx264 -preset ultrafast -tune zerolatency -g 10 -pix_fmt yuv420p -threads 1"), options,
		strings.Fields("-f rtsp -rtsp_transport tcp rtsp://"+address+"/camera"))...)
	input, err := ffmpeg.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, ffmpeg.Start())
	var feeding sync.WaitGroup
	feeding.Go(func() {
		for next := time.Now(); t.Context().Err() == nil; time.Sleep(time.Until(next)) {
			next = next.Add(100 * time.Millisecond)
			_, _ = input.Write(c.frame().Pix)
		}
		_ = ffmpeg.Wait()
	})
	t.Cleanup(feeding.Wait)
	testkit.Await(t, &server.Stdout, "is available")
	return c, address
}

// fault changes or holds up a message from an RTSP server. Returning nil closes the connection.
type fault func(ctx context.Context, message []byte) []byte

// inVideo applies a change to each RTP packet (RFC 2326, 10.12; RFC 3550, 5.1).
func inVideo(change func(packet []byte)) fault {
	return func(_ context.Context, message []byte) []byte {
		if len(message) > 16 && message[0] == '$' && message[1] == 0 {
			change(message[4:])
		}
		return message
	}
}

func restamp(change func(uint32) uint32) fault {
	return inVideo(func(packet []byte) {
		binary.BigEndian.PutUint32(packet[4:], change(binary.BigEndian.Uint32(packet[4:])))
	})
}

func stall(ctx context.Context, _ []byte) []byte {
	<-ctx.Done()
	return nil
}

func scramble(data []byte) {
	for i := range data {
		data[i] = byte(rand.Int())
	}
}

// link stands between a worker and an RTSP server. A connection that has met a fault keeps it until the next
// one, so that only a new connection gains from a repair.
type link struct {
	url   string
	fault atomic.Pointer[fault]
}

func newLink(t *testing.T, server string) *link {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &link{url: "rtsp://" + listener.Addr().String() + "/camera"}
	var tasks sync.WaitGroup
	tasks.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			tasks.Go(func() { l.carry(t.Context(), client, server) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		tasks.Wait()
	})
	return l
}

func (l *link) set(f fault) { l.fault.Store(&f) }

func (l *link) carry(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { server.Close(); client.Close() })
	go func() {
		_, _ = io.Copy(server, client)
		cancel()
	}()
	var met fault
	for reader := bufio.NewReader(server); ; {
		message, err := readMessage(reader)
		if f := l.fault.Load(); f != nil && *f != nil {
			met = *f
		}
		if met != nil && err == nil {
			message = met(ctx, message)
		}
		if _, failed := client.Write(message); err != nil || failed != nil || message == nil {
			return
		}
	}
}

// readMessage reads an interleaved packet, or a line of a response.
func readMessage(r *bufio.Reader) ([]byte, error) {
	first, err := r.Peek(1)
	if err != nil || first[0] != '$' {
		return r.ReadBytes('\n')
	}
	head, err := r.Peek(4)
	if err != nil {
		return nil, err
	}
	message := make([]byte, 4+int(binary.BigEndian.Uint16(head[2:])))
	_, err = io.ReadFull(r, message)
	return message, err
}

// traced is a worker that notes its process ids, and runs with more variables.
func traced(t *testing.T, program Worker, env ...string) (w Worker, pids func() []int) {
	t.Helper()
	script := testkit.Write(t, "worker", fmt.Appendf(nil, "#!/bin/sh\necho $$ >>\"$0.pids\"\n%s exec %s serve\n", strings.Join(env, " "), program))
	require.NoError(t, os.Chmod(script, 0o700))
	// A child that another test has just forked may still hold the script open for writing.
	testkit.Until(t, "the script", func() bool {
		return !strings.Contains(fmt.Sprint(exec.CommandContext(t.Context(), script).Run()), "busy")
	})
	require.NoError(t, os.Truncate(script+".pids", 0))
	return Worker(script), func() (all []int) {
		for field := range strings.FieldsSeq(string(testkit.Read(t, script+".pids"))) {
			pid, _ := strconv.Atoi(field)
			all = append(all, pid)
		}
		return all
	}
}

// signal reaches those of the workers that still run.
func signal(pids []int, s syscall.Signal) {
	for _, pid := range pids {
		if isRunning(pid) {
			_ = syscall.Kill(pid, s) // It may just have ended.
		}
	}
}

// supervise retries Watch as the daemon does, until ctx ends.
func supervise(ctx context.Context, w Worker, s Source, pause time.Duration, deliver func(wire.Reply)) (failures []error) {
	plan := always()
	for {
		err := w.Watch(ctx, s, func() *wire.Plan { return &plan }, nil, deliver)
		if ctx.Err() != nil {
			return failures
		}
		failures = append(failures, err)
		time.Sleep(pause)
	}
}
