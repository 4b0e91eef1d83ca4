package daemon

import (
	"bytes"
	"fmt"
	"image/color"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"edged/camera/wire"
	"edged/infer"
	"edged/internal/api"
	"edged/internal/config"
	"edged/internal/store"
	"edged/internal/testkit"
	"edged/internal/testkit/colours"
	"edged/internal/watch"
	"edged/publish"
	"edged/publish/outbox"
)

// stepped is a daemon that is not running, so that a test can be its workers, its classifier and its clock.
// What can be shown in real time is in e2e.
type stepped struct {
	*Daemon
	t   *testing.T
	fed int
}

const busy, calm = 0, 1

// newStepped has the camera busy, with three zones, and calm, with one.
func newStepped(t *testing.T) *stepped {
	t.Helper()
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	const zones = "zones: [&a {name: a, camera: busy, box: [0, 0, 1, 1]}, {<<: *a, name: b}, {<<: *a, name: c}]"
	testkit.WriteIn(t, dir, "zones.yaml", []byte(zones))
	s, events := &stepped{t: t}, outbox.Open(dir+"/outbox", 1<<20, log)
	s.Daemon = New(Parts{
		Settings: config.Settings{
			Cameras: []config.Camera{{Name: "busy"}, {Name: "calm"}}, Threads: 1, SkipUnchanged: true,
			Model: testkit.WriteIn(t, dir, "colours.tflite", colours.Model(t)),
		},
		State: store.Dir(dir), Engine: infer.Engine{RuntimeDir: testkit.Built(t).Runtime(), Accelerator: infer.CPU},
		Publisher: publish.NewPublisher(publish.Options{Outbox: events, Remember: func(publish.Announced) {}}),
		Outbox:    events, Memory: store.OpenMemory(dir, log), Log: log,
		Problems: func() []string { return nil }, Progress: func() { s.fed++ },
	})
	require.NoError(t, s.Load(t.Context()))
	return s
}

// frame delivers a crop for each of a camera's zones.
func (s *stepped) frame(camera int, captured time.Time) { s.show(camera, captured, colours.Red) }

func (s *stepped) show(camera int, captured time.Time, c color.RGBA) {
	reply := wire.Reply{Captured: captured}
	for _, box := range s.views[camera].plan().Boxes {
		reply.Crops = append(reply.Crops, wire.Crop{Box: box.ID, RGB: bytes.Repeat([]byte{c.R, c.G, c.B}, colours.Side*colours.Side)})
	}
	s.views[camera].see(s.t.Context(), reply)
}

func (s *stepped) turn() (zone string, captured time.Time) {
	t := s.takeTurn()
	require.NoError(s.t, s.finishTurn(t))
	return t.zone.ZoneID.Zone, t.crops[0].captured
}

// withHolds returns the calm camera's zone, as new.
func (s *stepped) withHolds(hold, holdUnknown time.Duration) *zone {
	s.Settings.Threshold, s.Settings.Hold, s.Settings.HoldUnknown = 0.5, config.Duration(hold), config.Duration(holdUnknown)
	z := s.views[calm].zones[0]
	z.watch = watch.New(watch.Rules{}, api.State{}, time.Time{}.Add(1))
	z.renewBox()
	z.configure(z.Zone, z.model)
	return z
}

func (s *stepped) look(captured time.Time, c color.RGBA) {
	s.show(calm, captured, c)
	if t := s.takeTurn(); t != nil {
		require.NoError(s.t, s.finishTurn(t))
	}
}

func TestPassingLooksOverChangesNoLabelAndDelaysNone(t *testing.T) {
	skipping, thorough := newStepped(t), newStepped(t)
	thorough.Settings.SkipUnchanged = false
	tenths := func(t *rapid.T, name string, least, most int) time.Duration {
		return time.Duration(rapid.IntRange(least, most).Draw(t, name)) * time.Second / 10
	}
	rapid.Check(t, func(t *rapid.T) {
		hold, holdUnknown := tenths(t, "hold", 0, 25), tenths(t, "hold for doubt", 0, 30)
		a, b := skipping.withHolds(hold, holdUnknown), thorough.withHolds(hold, holdUnknown)
		captured := time.Now().Add(time.Hour) // No crop grows stale, however slow this machine is.
		for range 8 {
			c := rapid.SampledFrom([]color.RGBA{colours.Red, colours.Green, colours.Blue, colours.Grey}).Draw(t, "colour")
			for range rapid.IntRange(1, 12).Draw(t, "looks") {
				captured = captured.Add(tenths(t, "gap", 1, 3))
				skipping.look(captured, c)
				thorough.look(captured, c)
				require.Equal(t, b.watch.State(), a.watch.State())
			}
		}
	})
}

func TestASteadyZoneInMotionIsClassifiedOnceAHold(t *testing.T) {
	s, start := newStepped(t), time.Now().Add(time.Hour)
	z := s.withHolds(time.Second, 5*time.Second)
	for i := range 23 {
		s.look(start.Add(time.Duration(i)*time.Second/5), colours.Red)
	}
	assert.EqualValues(t, 5, z.classifications)
	assert.True(t, z.view.plan().Boxes[0].Always, "what was passed over is settled even if the motion stops")
	assert.Equal(t, time.Second, z.view.plan().Patience)
}

func TestASlowModelPassesOverNoMoreThanItCanGoBackToInTime(t *testing.T) {
	s, start := newStepped(t), time.Now().Add(time.Hour)
	z := s.withHolds(time.Second, 5*time.Second)
	for i := range 9 {
		z.model.latency = 200 * time.Millisecond
		s.look(start.Add(time.Duration(i)*time.Second/5), colours.Red)
	}
	assert.EqualValues(t, 5, z.classifications)
}

func TestZonesTakeFairTurnsWithTheirNewestCrop(t *testing.T) {
	s, turns := newStepped(t), ""
	assert.Len(t, s.models, 1, "zones share a model")
	for range 12 {
		now := time.Now()
		for range 5 {
			s.frame(busy, now)
		}
		s.frame(calm, now)
		zone, captured := s.turn()
		assert.Equal(t, now, captured)
		turns += zone + " "
	}
	assert.Equal(t, strings.Repeat("a b c all ", 3), turns)
	assert.Positive(t, s.Health().Cameras[0].DroppedFrames)
}

func TestACropThatHasGrownOldWaitsForANewOne(t *testing.T) {
	s := newStepped(t)
	v := s.views[calm]
	v.FPS = config.Rate(time.Hour)
	s.frame(calm, time.Now())
	s.turn()
	s.frame(calm, time.Now())
	v.zones[0].crop.captured, v.zones[0].crop.arrived = time.Now().Add(-3*time.Second), time.Now().Add(-2*time.Second)
	assert.Nil(t, s.takeTurn())
	assert.True(t, v.plan().Boxes[0].Always, "even if nothing changes")
	assert.Equal(t, wire.Heartbeat, v.plan().Interval)

	s.frame(busy, time.Now())
	s.frame(calm, time.Now())
	zone, _ := s.turn()
	assert.Equal(t, "all", zone, "it has kept its place")
}

func TestALateLabelIsWithdrawnAndAStuckModelStarvesTheWatchdog(t *testing.T) {
	s := newStepped(t)
	label := func() string { return s.Health().Cameras[1].Zones[0].Label }
	s.frame(calm, time.Now())
	s.turn()
	s.tick(time.Now().Add(time.Hour))
	assert.Equal(t, "red", label(), "nothing is due")
	assert.Equal(t, 1, s.fed, "neither an idle daemon nor one whose camera and broker are away is stuck")

	s.frame(calm, time.Now())
	taken := s.takeTurn()
	s.tick(time.Now().Add(lateAfter - time.Second))
	assert.Equal(t, "red", label())
	s.tick(time.Now().Add(lateAfter + time.Second))
	assert.Equal(t, api.Unavailable, label())
	assert.Contains(t, fmt.Sprint(s.Health().Problems), "calm/all is over a minute late")
	assert.Equal(t, 1, s.fed)

	require.NoError(t, s.finishTurn(taken))
	s.tick(time.Now())
	assert.Equal(t, "red", label())
	assert.Equal(t, 2, s.fed)
}

func TestAResultThatComesAfterItsCameraFailedIsVoid(t *testing.T) {
	s := newStepped(t)
	s.frame(calm, time.Now())
	taken := s.takeTurn()
	require.NoError(t, s.Command("calm", []byte("pause")))
	require.NoError(t, s.finishTurn(taken))
	assert.Equal(t, api.Unavailable, s.Health().Cameras[1].Zones[0].Label)
}

func TestCommandsAsPeopleSendThem(t *testing.T) {
	for payload, want := range map[string]string{
		`{"command":"look","request_id":7}`: "^look 7$",
		"look":                              `^look "\w+"$`, " PAUSE\n": "^pause ", `"resume"`: "^resume ",
		`{"command":"look","id":"a\"b"}`: `^look "a\\"b"$`, `{"id": 12345678901234567890, "command": "look"}`: "^look 12345678901234567890$",
	} {
		c, err := parseCommand([]byte(payload))
		require.NoError(t, err)
		assert.Regexp(t, want, fmt.Sprintf("%s %s", c.Command, c.ID))
	}
	for _, payload := range []string{"stop", "{", `{"command":"look","id":{}}`, "look" + strings.Repeat(" ", maxCommandBytes)} {
		_, err := parseCommand([]byte(payload))
		assert.Error(t, err, payload)
	}
}

func TestPicturesForThePageAreMadeOnlyWhileOneIsAskedFor(t *testing.T) {
	s := newStepped(t)
	v := s.views[calm]
	s.frame(calm, time.Now())
	s.turn()
	idle := *v.plan()
	assert.Zero(t, idle.PreviewWidth+idle.Boxes[0].SnapshotSide)

	_, peek, err := s.startPeek(api.ZoneID{Camera: "calm"})
	require.NoError(t, err)
	assert.Positive(t, v.plan().PreviewWidth)
	v.see(t.Context(), wire.Reply{Preview: []byte("picture")})
	assert.Equal(t, "picture", string(<-peek.picture))
	idle.Number += 2
	assert.Equal(t, idle, *v.plan())
}
