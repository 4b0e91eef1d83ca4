package camera

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/camera/wire"
	"edged/internal/testkit"
)

// promised is the time within which an outage, and its end, must show.
const promised = 10 * time.Second

// garblePictures spares the headers, so that the packets still reach the decoder.
var garblePictures = inVideo(func(packet []byte) { scramble(packet[min(24, len(packet)):]) })

func TestABrokenStreamIsGivenUpAndFoundAgain(t *testing.T) {
	t.Parallel()
	frames, server := countingStream(t)
	for name, c := range map[string]struct {
		fault fault
		want  string
	}{
		"stalls":           {stall, "no frame for"},
		"closes":           {func(context.Context, []byte) []byte { return nil }, "the stream ended"},
		"sends garbage":    {func(_ context.Context, message []byte) []byte { scramble(message); return message }, ""},
		"garbles pictures": {garblePictures, ""},
		"freezes":          {restamp(func(uint32) uint32 { return 90000 }), "frozen"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLink(t, server)
			w := watch(t, source(t, l.url), always())
			w.next()
			l.set(c.fault)
			broken := time.Now()
			for reply := range w.replies {
				assert.WithinDuration(t, reply.Captured, frames.madeAt(reply.Crops[0]), 3*time.Second, "a frame of garbage")
			}
			err, down := <-w.failed, time.Since(broken)
			assert.ErrorContains(t, err, c.want)
			assert.Less(t, down, promised)

			// The stream returns just after an attempt has met the fault.
			var repaired atomic.Pointer[time.Time]
			time.AfterFunc(time.Second, func() {
				repaired.Store(new(time.Now()))
				l.set(nil)
			})
			ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
			defer cancel()
			supervise(ctx, worker(t), source(t, l.url), 2*time.Second, func(wire.Reply) { cancel() })
			require.NotNil(t, repaired.Load(), "a frame from a broken stream")
			assert.Less(t, time.Since(*repaired.Load()), promised)
			t.Logf("down after %.1f s, up after %.1f s: %v", down.Seconds(), time.Since(*repaired.Load()).Seconds(), err)
		})
	}
}

func TestGarbledH265IsGivenUp(t *testing.T) {
	t.Parallel()
	_, server := countingStream(t, h265...)
	l := newLink(t, server)
	w := watch(t, source(t, l.url), always())
	assert.Equal(t, wire.H265, w.next().Codec)
	l.set(inVideo(func(packet []byte) { scramble(packet[15:]) }))
	broken := time.Now()
	err := w.failure()
	assert.Less(t, time.Since(broken), promised, err)
}

func TestJumpsOfTheCamerasClockAreNoFault(t *testing.T) {
	t.Parallel()
	frames, server := countingStream(t)
	l := newLink(t, server)
	w := watch(t, source(t, l.url), always())
	w.next()
	for _, seconds := range []int32{-3600, 3600, 3597} {
		l.set(restamp(func(stamp uint32) uint32 { return stamp + uint32(seconds*90000) }))
		later := time.Now().Add(2 * time.Second)
		reply := w.until(func(r wire.Reply) bool { return frames.madeAt(r.Crops[0]).After(later) })
		assert.WithinDuration(t, frames.madeAt(reply.Crops[0]), reply.Captured, 1500*time.Millisecond)
	}
}

func TestASlowNetworkYieldsNoOldFrame(t *testing.T) {
	t.Parallel()
	frames, server := countingStream(t)
	l := newLink(t, server)
	w := watch(t, source(t, l.url), always())
	w.next()
	l.set(inVideo(func(packet []byte) {
		if endsFrame := packet[1]&0x80 != 0; endsFrame {
			time.Sleep(250 * time.Millisecond)
		}
	}))
	var oldest time.Duration
	for reply := range w.replies {
		made := frames.madeAt(reply.Crops[0])
		oldest = max(oldest, time.Since(made))
		assert.WithinDuration(t, made, reply.Captured, time.Second, "known lag counts")
	}
	assert.ErrorContains(t, <-w.failed, "s late")
	assert.Less(t, oldest, 3*time.Second)
}

func TestStreamsThatReorderFramesOrRefreshInStripsStayCurrent(t *testing.T) {
	t.Parallel()
	for _, options := range [][]string{{"-x264-params", "bframes=2:b-adapt=0"}, {"-x264-params", "intra-refresh=1"}} {
		frames, server := countingStream(t, options...)
		plan := always()
		plan.Interval = 300 * time.Millisecond
		w := watch(t, source(t, "rtsp://"+server+"/camera"), plan)
		var last time.Time
		for range 8 {
			reply := w.until(hasCrop)
			made := frames.madeAt(reply.Crops[0])
			assert.True(t, made.After(last), options)
			assert.WithinDuration(t, made, reply.Captured, 2*time.Second, options)
			last = made
		}
	}
}

func TestRareKeyFramesStillOpen(t *testing.T) {
	t.Parallel()
	_, server := countingStream(t, "-g", "110")
	time.Sleep(time.Second) // Join after the first key frame.
	assert.Equal(t, wire.H264, watch(t, source(t, "rtsp://"+server+"/camera"), always()).next().Codec)
}

func TestADeadSnapshotCameraIsNoticedWithoutLooks(t *testing.T) {
	t.Parallel()
	var dead atomic.Bool
	picture := flat(t, 100)
	camera := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if dead.Load() {
			fmt.Fprint(w, "Starting up, please wait")
			return
		}
		_, _ = w.Write(picture)
	})
	w := watch(t, source(t, camera), wire.Plan{Interval: wire.OnlyWhenAsked, Boxes: []wire.Box{whole}})
	w.next()
	dead.Store(true)
	died := time.Now()
	assert.ErrorContains(t, w.failure(), "not a JPEG")
	assert.Less(t, time.Since(died), promised)
}

func TestAKilledOrStoppedWorkerIsGivenUp(t *testing.T) {
	t.Parallel()
	for signal, want := range map[syscall.Signal]string{syscall.SIGKILL: "ended with signal: killed", syscall.SIGSTOP: "no frame for"} {
		program, pids := traced(t, worker(t))
		w := watchWith(t, program, source(t, testkit.Write(t, "photo.jpg", flat(t, 9))), always())
		w.next()
		require.NoError(t, syscall.Kill(pids()[0], signal))
		signalled := time.Now()
		assert.ErrorContains(t, w.failure(), want)
		assert.Less(t, time.Since(signalled), promised)
		assert.False(t, isRunning(pids()[0]))
	}
}

func isRunning(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	return err == nil && stat.State != "Z"
}

func TestCancellingEndsWatchAndItsWorkersInEveryState(t *testing.T) {
	t.Parallel()
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	photo := testkit.Write(t, "photo.jpg", flat(t, 9))
	for _, c := range []struct {
		state, location string
		workers         int
		stopped         bool
	}{{"opening", silent, 1, false}, {"opening twice", silent, 2, false}, {"running", photo, 1, false}, {"stopped", photo, 1, true}} {
		program, pids := traced(t, worker(t))
		ctx, cancel := context.WithCancel(t.Context())
		var delivered atomic.Bool
		ended, urgent := make(chan error), make(chan struct{}, 1)
		// Each plan is new, and so large that sending a few fills the pipe to a stopped worker.
		plan := func() *wire.Plan { return &wire.Plan{Interval: wire.OnlyWhenAsked, Boxes: make([]wire.Box, 9999)} }
		go func() {
			ended <- program.Watch(ctx, source(t, c.location), plan, urgent, func(wire.Reply) { delivered.Store(true) })
		}()
		testkit.Until(t, c.state, func() bool { return len(pids()) >= c.workers && (c.location == silent || delivered.Load()) })
		if c.stopped {
			require.NoError(t, syscall.Kill(pids()[0], syscall.SIGSTOP))
			for range 20 {
				select {
				case urgent <- struct{}{}:
				case <-time.After(20 * time.Millisecond):
				}
			}
		}
		cancelled := time.Now()
		cancel()
		assert.ErrorIs(t, <-ended, context.Canceled, c.state)
		assert.Less(t, time.Since(cancelled), 2*time.Second, c.state)
		for _, pid := range pids() {
			assert.False(t, isRunning(pid), c.state)
		}
	}
}

// daemonVariable makes the test program watch a source, with the worker that its argument names.
const daemonVariable = "WATCH_SOURCE"

func playDaemon(location string) {
	var s Source
	_ = s.UnmarshalText([]byte(location))
	plan := wire.Plan{Interval: time.Second}
	fmt.Println(Worker(os.Args[1]).Watch(context.Background(), s, func() *wire.Plan { return &plan }, nil, func(wire.Reply) { fmt.Println("reply") }))
	os.Exit(1)
}

func TestAStoppedWorkerDiesWithItsDaemon(t *testing.T) {
	t.Parallel()
	// The kernel sends SIGHUP to a stopped group that is orphaned, which would pass this test by chance.
	program, pids := traced(t, worker(t), "trap '' HUP;")
	daemon := testkit.Start(t, []string{daemonVariable + "=" + testkit.Write(t, "photo.jpg", flat(t, 9))}, os.Args[0], string(program))
	testkit.Await(t, &daemon.Stdout, "reply")
	// While these are open, the worker cannot tell by its pipes that the daemon has gone.
	for descriptor, mode := range map[int]int{0: os.O_WRONLY, wire.ReplyDescriptor: os.O_RDONLY} {
		pipe, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/%d", pids()[0], descriptor), mode, 0)
		require.NoError(t, err)
		defer pipe.Close()
	}
	require.NoError(t, syscall.Kill(pids()[0], syscall.SIGSTOP))
	testkit.Until(t, "the stop", func() bool {
		return strings.Contains(string(testkit.Read(t, fmt.Sprintf("/proc/%d/status", pids()[0]))), "(stopped)")
	})
	daemon.Stop(syscall.SIGKILL)
	testkit.Until(t, "the worker's end", func() bool { return !isRunning(pids()[0]) })
}
