package worker

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/camera/wire"
	"edged/internal/testkit"
)

const framePeriod = time.Second / 25

// audience notes which frames yield a crop, and is patient while none does.
type audience struct {
	t *testing.T
	renderer
	start    time.Time
	patient  time.Duration
	still    bool
	looks    int
	changes  []string
	lateness time.Duration
	now      time.Time
	// turn is how long each crop keeps the viewer.
	turn time.Duration
}

var lampPlan = &wire.Plan{Boxes: []wire.Box{{Area: wire.Area{Left: 0.5, Top: 0.5, Width: 0.1, Height: 0.1}, Width: 4, Height: 4}}}

func (a *audience) patience() time.Duration {
	if a.still {
		return a.patient
	}
	return 0
}

func (a *audience) seesChange(f frame) bool { return a.renderer.seesChange(f, lampPlan) }

func (a *audience) makeUp(f frame) {
	reply, err := a.render(f, lampPlan)
	require.NoError(a.t, err)
	a.looks, a.lateness = a.looks+1, max(a.lateness, a.now.Sub(f.captured))
	if a.still = reply.Crops == nil; !a.still {
		a.changes = append(a.changes, fmt.Sprintf("frame %d: %x", f.captured.Sub(a.start)/framePeriod, reply.Crops[0].RGB))
		time.Sleep(a.turn)
	}
}

// play shows a clip to a reel, with a look at every so many frames. The clock is ahead, so that nothing is late on any machine.
func play(t *testing.T, clip string, every int, patience time.Duration) *audience {
	t.Helper()
	return (&audience{t: t, patient: patience}).play(clip, every)
}

func (a *audience) play(clip string, every int) *audience {
	v, err := openVideo(clip, true)
	require.NoError(a.t, err)
	defer v.close()
	a.start = time.Now().Add(time.Hour)
	r := reel{decoder: v.decoder, viewer: a}
	defer r.close()
	for i, due := 0, false; ; i++ {
		packet, err := v.input.Read()
		if err != nil {
			return a
		}
		a.now, due = a.start.Add(time.Duration(i)*framePeriod), due || i%every == 3%every
		f := r.add(packet, frame{captured: a.start.Add(packet.Stamp)}, due)
		if due = due && f.missed != nil; f.pixels != nil {
			a.makeUp(f)
		}
	}
}

// lampClip has a lamp that is lit for 1.2 s at a time, at every phase of the key frames.
func lampClip(t *testing.T, encoding string) string {
	t.Helper()
	return testkit.FFmpeg(t, "lamp.mp4", append([]string{
		"-f", "lavfi", "-i", "smptebars=s=160x120:d=44", "-vf", "drawbox=x=80:y=60:w=16:h=12:c=white:t=fill:enable='gt(mod(t,4.2),3)'",
		"-pix_fmt", "yuv420p", "-preset", "veryfast",
	}, strings.Fields(encoding)...)...)
}

func TestLooksThatArePutOffLoseNoChange(t *testing.T) {
	for encoding, mostLooks := range map[string]float64{
		"-bf 0 -g 50 -sc_threshold 0": 0.9,
		"-bf 0 -g 20 -sc_threshold 0": 0.9,
		// Key frames that come early or late only cost the saving.
		"-bf 0 -g 999 -force_key_frames 2,4,5,8,10,12,13.3,17,19,21,40": 1,
		"-bf 0 -g 50 -x264-params intra-refresh=1":                      1,
	} {
		clip := lampClip(t, encoding)
		thorough, patient := play(t, clip, 5, 0), play(t, clip, 5, time.Second)
		assert.Len(t, thorough.changes, 21, encoding)
		assert.Equal(t, thorough.changes, patient.changes, encoding)
		assert.LessOrEqual(t, float64(patient.looks), mostLooks*float64(thorough.looks), encoding)
		assert.LessOrEqual(t, patient.lateness, time.Second+5*framePeriod, encoding)
		assert.Zero(t, thorough.lateness, encoding)
	}
}

// A decoder that holds frames back shows others at a look, so only the number of changes can be compared.
func TestLooksThatArePutOffLoseNoChangeAmongReorderedFrames(t *testing.T) {
	for _, encoding := range []string{"-bf 2 -g 50 -sc_threshold 0", "-c:v libx265 -x265-params keyint=50:scenecut=0:open-gop=1:log-level=error"} {
		clip := lampClip(t, encoding)
		thorough, patient := play(t, clip, 5, 0), play(t, clip, 5, time.Second)
		assert.Len(t, thorough.changes, 21, encoding)
		assert.Len(t, patient.changes, 21, encoding)
		assert.Less(t, patient.looks, thorough.looks, encoding)
	}
}

// clipOf shows the lamp whenever FFmpeg's expression holds, with a key frame each second.
func clipOf(t *testing.T, lamp, when string) string {
	t.Helper()
	return testkit.FFmpeg(t, "lamp.mp4", "-f", "lavfi", "-i", "smptebars=s=160x120:d=6", "-vf", lamp+":enable='"+when+"'",
		"-pix_fmt", "yuv420p", "-bf", "0", "-g", "25", "-sc_threshold", "0")
}

func TestAKeyFrameThatIsNoLookSettlesNothing(t *testing.T) {
	clip := clipOf(t, "drawbox=c=white:t=fill", "gt(n,60)*mod(n,25)")
	for _, every := range []int{5, 23} {
		thorough := play(t, clip, every, 0).changes
		require.Greater(t, len(thorough), 1)
		assert.Equal(t, thorough, play(t, clip, every, time.Second).changes)
	}
}

func TestASlowViewerGetsTheFirstChangeAndNoBacklog(t *testing.T) {
	clip := clipOf(t, "hue=H=n", "between(n,77,100)")
	thorough := play(t, clip, 1, 0).changes
	slow := (&audience{t: t, patient: time.Second, turn: 100 * time.Millisecond}).play(clip, 1).changes
	require.Greater(t, len(thorough), 20)
	assert.Equal(t, thorough[:2], slow[:2])
	assert.Less(t, len(slow), 8)
}

func TestDroppingPacketsLeavesEachLookItsPixels(t *testing.T) {
	clip := testkit.FFmpeg(t, "moving.mp4", "-f", "lavfi", "-i", "testsrc2=s=160x120:d=12", "-vf", "hue=h=t*200", "-bf", "0", "-g", "30")
	seldom := play(t, clip, 47, 0).changes
	require.Greater(t, len(seldom), 4)
	v, err := openVideo(clip, false)
	require.NoError(t, err)
	defer v.close()
	every := &audience{t: t, start: time.Now()}
	for i := range 300 {
		f, err := v.next(i%47 == 3)
		require.NoError(t, err)
		if f.captured = every.start.Add(time.Duration(i) * framePeriod); f.pixels != nil {
			every.makeUp(f)
		}
	}
	assert.Equal(t, every.changes, seldom)
}
