package camera

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/icholy/digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/camera/wire"
	"edged/internal/testkit"
)

func source(t *testing.T, location string) (s Source) {
	t.Helper()
	require.NoError(t, s.UnmarshalText([]byte(location)))
	return s
}

func with(t *testing.T, location string, o Options) Source {
	t.Helper()
	s, err := source(t, location).With(o)
	require.NoError(t, err)
	return s
}

// watched is a live source that a test steps through.
type watched struct {
	t       *testing.T
	plan    atomic.Pointer[wire.Plan]
	replies chan wire.Reply
	failed  chan error
	urgent  chan struct{}
}

func watch(t *testing.T, s Source, plan wire.Plan) *watched {
	t.Helper()
	return watchWith(t, worker(t), s, plan)
}

func watchWith(t *testing.T, program Worker, s Source, plan wire.Plan) *watched {
	t.Helper()
	w := &watched{t: t, replies: make(chan wire.Reply), failed: make(chan error, 1), urgent: make(chan struct{}, 1)}
	w.plan.Store(&plan)
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience+2*throttleTime())
	go func() {
		defer close(w.replies)
		w.failed <- program.Watch(ctx, s, w.plan.Load, w.urgent, func(reply wire.Reply) { w.replies <- reply })
	}()
	t.Cleanup(func() {
		cancel()
		for range w.replies { //nolint:revive // Draining lets Watch return.
		}
	})
	return w
}

// failure passes over replies until Watch returns.
func (w *watched) failure() error {
	for range w.replies { //nolint:revive // Draining lets Watch go on.
	}
	return <-w.failed
}

func (w *watched) next() wire.Reply {
	w.t.Helper()
	reply, open := <-w.replies
	if !open {
		require.NoError(w.t, <-w.failed)
	}
	return reply
}

// until returns the first reply that meets a condition.
func (w *watched) until(condition func(wire.Reply) bool) wire.Reply {
	w.t.Helper()
	for {
		if reply := w.next(); condition(reply) {
			return reply
		}
	}
}

func hasCrop(reply wire.Reply) bool { return len(reply.Crops) > 0 }

func always() wire.Plan {
	box := whole
	box.Always = true
	return wire.Plan{Number: 1, Boxes: []wire.Box{box}}
}

func flat(t *testing.T, level int) []byte {
	t.Helper()
	return asJPEG(t, paint(64, 64, func(int, int) color.Color { return color.Gray{byte(level)} }))
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestThePlanIsObeyed(t *testing.T) {
	t.Parallel()
	var picture atomic.Pointer[[]byte]
	show := func(level int) { picture.Store(new(flat(t, level))) }
	show(100)
	camera := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(*picture.Load()) })
	w := watch(t, source(t, camera), wire.Plan{Number: 7, Boxes: []wire.Box{whole}})
	first := w.next()
	assert.Equal(t, 7, first.Plan)
	assert.WithinDuration(t, time.Now(), first.Captured, testkit.Patience)
	require.Len(t, first.Crops, 1)
	assert.Nil(t, first.Preview)

	for _, level := range []int{100, 103, 106} {
		show(level)
		for range 4 {
			assert.Empty(t, w.next().Crops, "a still scene replies without crops")
		}
	}
	show(109)
	assert.InDelta(t, 109, w.until(hasCrop).Crops[0].RGB[0], 1, "small steps add up to a change")

	plan := always()
	plan.Number, plan.PreviewWidth = 8, 48
	w.plan.Store(&plan)
	reply := w.until(func(r wire.Reply) bool { return r.Plan == 8 })
	assert.Len(t, reply.Crops, 1)
	preview, err := jpeg.Decode(bytes.NewReader(reply.Preview))
	require.NoError(t, err)
	assert.Equal(t, image.Pt(48, 48), preview.Bounds().Size())
}

func TestRareLooksFetchNothingBetweenAndStillReply(t *testing.T) {
	t.Parallel()
	var fetched atomic.Int32
	picture := flat(t, 100)
	camera := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fetched.Add(1)
		_, _ = w.Write(picture)
	})
	plan := always()
	plan.Interval = time.Hour
	w := watch(t, source(t, camera), plan)
	assert.Len(t, w.next().Crops, 1)
	assert.Empty(t, w.next().Crops)
	assert.Empty(t, w.next().Crops)
	assert.Less(t, fetched.Load(), int32(5), "one request to learn what the address serves, one look, and rare checks")
}

func TestTheNewestMJPEGFrameWins(t *testing.T) {
	var level atomic.Int32 // rises by one a frame, from when the test sets it, up to 200
	camera := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "multipart/x-mixed-replace; boundary=--frame")
		for ; r.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			now := level.Load()
			if now > 0 && now < 200 {
				level.Add(1)
			}
			picture := flat(t, int(now))
			if now%10 == 5 {
				picture = picture[:len(picture)-9] // Cameras damage a frame now and then.
			}
			fmt.Fprintf(w, "--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n", len(picture), picture)
			_ = http.NewResponseController(w).Flush()
		}
	})
	w := watch(t, source(t, camera), always())
	w.next()
	level.Store(1)
	testkit.Until(t, "a backlog", func() bool { return level.Load() == 200 })
	replies, dropped := 0, 0
	w.until(func(reply wire.Reply) bool {
		replies, dropped = replies+1, dropped+reply.Dropped
		return reply.Crops[0].RGB[0] >= 199
	})
	assert.Less(t, replies, 50)
	assert.Greater(t, dropped, 150)
}

func TestSnapshotsBehindBasicAndDigestLogins(t *testing.T) {
	t.Parallel()
	const password = "p@ss/w#rd$ %41"
	picture, challenge := flat(t, 100), &digest.Challenge{Realm: "camera", Nonce: "n", QOP: []string{"auth"}}
	camera := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, given, _ := r.BasicAuth()
		admitted := r.URL.Path == "/basic" && given == password
		if sent, err := digest.ParseCredentials(r.Header.Get("Authorization")); err == nil {
			right, _ := digest.Digest(challenge, digest.Options{Method: r.Method, URI: sent.URI, Count: sent.Nc, Cnonce: sent.Cnonce, Username: "me", Password: password})
			admitted = sent.Response == right.Response
		}
		if r.URL.Path == "/digest" {
			w.Header().Set("WWW-Authenticate", challenge.String())
		}
		if !admitted {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write(picture)
	})
	for _, path := range []string{"/basic", "/digest"} {
		assert.Len(t, watch(t, with(t, camera+path, Options{Username: "me", Password: password}), always()).next().Crops, 1)
		assert.ErrorContains(t, <-watch(t, with(t, camera+path, Options{Username: "me", Password: "wrong"}), always()).failed, "401 Unauthorized")
	}
}

func TestAMissedSnapshotIsNoOutage(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	picture := flat(t, 100)
	camera := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1)%3 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = w.Write(picture)
	})
	w := watch(t, source(t, camera), always())
	for range 6 {
		assert.Len(t, w.next().Crops, 1)
	}
}

func TestAnH265StreamStartsAtAKeyFrame(t *testing.T) {
	t.Parallel()
	for _, parameters := range []string{"pools=none", "pools=none:bframes=3:rc-lookahead=4"} {
		address := testkit.FreeAddress(t)
		photo := testkit.Write(t, "photo.png", asPNG(t, quarters(red, green, blue, white)))
		testkit.Stream(t, testkit.RTSPServer(t, address), address, photo, slices.Concat(h265, []string{"-g", "50", "-x265-params", parameters})...)
		time.Sleep(time.Second) // Join after the first key frame.
		assertQuarters(t, watch(t, source(t, "rtsp://"+address+"/camera"), always()).next().Crops[0].RGB, parameters, red, green, blue, white)
	}
}

func TestFilesPlayInALoop(t *testing.T) {
	t.Parallel()
	dir := filepath.Dir(testkit.Write(t, "1.jpg", flat(t, 0)))
	testkit.WriteIn(t, dir, "2.jpg", flat(t, 255))
	video := testkit.FFmpeg(t, "video.mp4", "-framerate", "3", "-i", dir+"/%d.jpg", "-r", "25", "-pix_fmt", "yuv420p")
	for _, location := range []string{dir, video} {
		plan := always()
		plan.Interval = 130 * time.Millisecond
		w := watch(t, source(t, location), plan)
		for _, bright := range []bool{false, true, false} {
			w.until(func(reply wire.Reply) bool { return hasCrop(reply) && reply.Crops[0].RGB[0] > 128 == bright })
		}
	}
}

func TestAFailureNamesItsCauseAndNoSecret(t *testing.T) {
	t.Parallel()
	web := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, "<html>Log in</html>")
	})
	nobody := testkit.FreeAddress(t)
	for location, want := range map[string]string{
		"/dev/video99":                         "no such camera or file: plug the camera in",
		"/dev/null":                            "not a V4L2 camera",
		t.TempDir():                            "holds no photos",
		"rtsp://me:s3cret@" + nobody + "/main": "Connection refused",
		"http://" + nobody + "/?pwd=s3cret":    "connection refused",
		web:                                    "this is a web page",
		strings.Replace(web, "//", "//me:s3cret@", 1) + "/s3cret": "404 Not Found",
	} {
		err := <-watch(t, source(t, location), always()).failed
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	assert.Equal(t, "rtsp://camera:554 failed", redact("rtsp://me:s3@cret@camera:554/a?pwd=s3cret failed"))
}

func TestACameraThatGoesSilentIsGivenUp(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	picture := flat(t, 100)
	camera := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > 2 {
			<-r.Context().Done()
		}
		_, _ = w.Write(picture)
	})
	w := watch(t, source(t, camera), always())
	w.next()
	assert.ErrorContains(t, <-w.failed, "no frame for 6s")
}
