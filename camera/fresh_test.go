package camera

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"edged/camera/wire"
	"edged/internal/testkit"
)

// countingMJPEG serves a counter's frames over HTTP, where they have no timestamps.
func countingMJPEG(t *testing.T) (*counter, string) {
	t.Helper()
	c := &counter{}
	return c, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "multipart/x-mixed-replace; boundary=frame")
		for ; r.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
			picture := asJPEG(t, c.frame())
			fmt.Fprintf(w, "--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n", len(picture), picture)
			_ = http.NewResponseController(w).Flush()
		}
	})
}

func countingRTSP(options string) func(*testing.T) (*counter, string) {
	return func(t *testing.T) (*counter, string) {
		t.Helper()
		c, address := countingStream(t, strings.Fields(options)...)
		return c, "rtsp://" + address + "/camera"
	}
}

var countingCameras = map[string]func(*testing.T) (*counter, string){
	"H.264":           countingRTSP(""),
	"MJPEG over RTSP": countingRTSP("-c:v mjpeg -huffman default -force_duplicated_matrix 1 -pix_fmt yuvj420p"),
	"MJPEG over HTTP": countingMJPEG,
}

func throttleTime() time.Duration {
	if long {
		return 3 * time.Minute
	}
	return 10 * time.Second
}

// throttle lets the workers run for so long, and then stops them for so long, until ctx ends.
func throttle(ctx context.Context, pids func() []int, cycle func() (running, stopped time.Duration)) {
	for ctx.Err() == nil {
		running, stopped := cycle()
		time.Sleep(running)
		signal(pids(), syscall.SIGSTOP)
		select {
		case <-time.After(stopped):
		case <-ctx.Done():
		}
		signal(pids(), syscall.SIGCONT)
	}
}

// oldestUnder returns the age of the oldest frame that a throttled worker delivers. The throttle starts with
// the first frame, and lasts for the duration and until a frame has come after it.
func oldestUnder(t *testing.T, frames *counter, location string, duration time.Duration, cycle func() (running, stopped time.Duration)) time.Duration {
	t.Helper()
	program, pids := traced(t, worker(t))
	ctx, cancel := context.WithTimeout(t.Context(), duration+testkit.Patience)
	defer cancel()
	var throttling sync.WaitGroup
	defer throttling.Wait()
	var oldest time.Duration
	var end time.Time
	delivered := 0
	failures := supervise(ctx, program, source(t, location), 0, func(reply wire.Reply) {
		if end.IsZero() {
			end = time.Now().Add(duration)
			throttling.Go(func() {
				ctx, cancel := context.WithDeadline(ctx, end)
				defer cancel()
				throttle(ctx, pids, cycle)
			})
		}
		delivered++
		if oldest = max(oldest, time.Since(frames.madeAt(reply.Crops[0]))); time.Now().After(end) {
			cancel()
		}
	})
	assert.ErrorIs(t, ctx.Err(), context.Canceled, "no frame after the throttle")
	t.Logf("the oldest of %d frames was %.2f s old; %d reconnections", delivered, oldest.Seconds(), len(failures))
	return oldest
}

func TestAPausedWorkerDeliversNoOldFrame(t *testing.T) {
	t.Parallel()
	for name, start := range countingCameras {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			frames, location := start(t)
			random, pauses := rand.New(rand.NewPCG(1, 2)), 0
			assert.Less(t, oldestUnder(t, frames, location, throttleTime(), func() (running, stopped time.Duration) {
				pauses++
				// Every other pause is longer than a frame may be old.
				return time.Duration(1+random.IntN(600)) * time.Millisecond, time.Duration(pauses%2*3000+random.IntN(2500)) * time.Millisecond
			}), 3*time.Second)
		})
	}
}

func TestAnOverloadedDecoderDeliversNoOldFrame(t *testing.T) {
	t.Parallel()
	frames, location := countingRTSP("")(t)
	program, _ := traced(t, worker(t), "LD_PRELOAD="+library(t, "slow.so", "slow_decoder.c", ""))
	w := watchWith(t, program, source(t, location), always())
	w.next()
	var oldest time.Duration
	for end := time.Now().Add(throttleTime()); time.Now().Before(end); {
		oldest = max(oldest, time.Since(frames.madeAt(w.next().Crops[0])))
	}
	assert.Less(t, oldest, 3*time.Second)
	t.Logf("the oldest frame was %.2f s old", oldest.Seconds())
}

func TestAPauseWhileOpeningHidesNoBacklog(t *testing.T) {
	t.Parallel()
	frames, server := countingStream(t)
	program, pids := traced(t, worker(t))
	l := newLink(t, server)
	var once sync.Once
	l.set(inVideo(func([]byte) {
		once.Do(func() {
			stopped := pids()
			signal(stopped, syscall.SIGSTOP)
			time.AfterFunc(3*time.Second, func() { signal(stopped, syscall.SIGCONT) })
		})
	}))
	reply := watchWith(t, program, source(t, l.url), always()).next()
	assert.WithinDuration(t, frames.madeAt(reply.Crops[0]), reply.Captured, time.Second)
}

func TestALookAtAStreamPassesOverItsBacklog(t *testing.T) {
	t.Parallel()
	for name, start := range countingCameras {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			frames, location := start(t)
			program, pids := traced(t, worker(t))
			w := watchWith(t, program, source(t, location), wire.Plan{Interval: wire.OnlyWhenAsked, Boxes: []wire.Box{whole}})
			assert.Empty(t, w.next().Crops)
			signal(pids(), syscall.SIGSTOP)
			time.Sleep(1500 * time.Millisecond)
			asked := time.Now()
			w.ask(1)
			signal(pids(), syscall.SIGCONT)
			reply := w.until(hasCrop)
			assert.Equal(t, 1, reply.Look)
			// The encoder's own delay cannot be known, and grows on a busy machine.
			assert.Greater(t, frames.madeAt(reply.Crops[0]).Sub(asked), -500*time.Millisecond)
			t.Logf("made %s after the asking, answered after %s", frames.madeAt(reply.Crops[0]).Sub(asked), time.Since(asked))

			// Looks that follow each other faster than a frame arrives must not starve each other.
			for look, answered := 2, false; !answered; look++ {
				w.ask(look)
				select {
				case reply, open := <-w.replies:
					answered = !assert.True(t, open) || isAnswer(reply)
				case <-time.After(20 * time.Millisecond):
				}
			}
		})
	}
}
