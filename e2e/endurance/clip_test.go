package endurance

import (
	"encoding/json"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
)

// The documented defaults, which the daemons are left with. hold is in seconds.
const threshold, hold = 0.5, 1.0

// A change is what must be reported. The new label becomes true within its span, which for a cut is an instant.
type change struct {
	shot
	label string
	span
}

// classifyEachSecond asks `edged classify` what a place shows.
func classifyEachSecond(t *testing.T, clip string, p place) (seen []api.Ranking) {
	t.Helper()
	frames := testkit.FFmpeg(t, "frames.mkv", "-i", clip, "-c:v", "libx264", "-preset", "ultrafast", "-qp", "0",
		"-vf", fmt.Sprintf("framestep=10,crop=%d:%[1]d:%d:%d", p.side, p.left, p.top))
	classify := edged(t, testkit.Built(t), nil, "classify", "--model", testkit.Built(t).Model(), "--json", frames)
	require.Zero(t, classify.Wait())
	for _, line := range classify.Stdout.Lines() {
		var frame api.Classified
		require.NoError(t, json.Unmarshal([]byte(line), &frame))
		seen = append(seen, frame.Ranking)
	}
	return seen
}

// changes returns a place's first label, and then its changes.
func (s script) changes(t *testing.T, clip string, p place) (changes []change) {
	t.Helper()
	seen := classifyEachSecond(t, clip, p)
	for _, shot := range s.shots {
		if shot.place != p || shot.flash > 0 {
			continue
		}
		end := int(shot.at + shot.fade)
		c := change{shot, seen[end].Label, span{shot.at, shot.at}}
		require.Greater(t, seen[end].Confidence, float32(threshold), "the script needs a photo that the model knows: %+v", shot)
		for second := int(shot.at); second < end; second++ {
			if seen[second].Label != c.label || seen[second].Confidence < threshold {
				c.until = float64(second + 1)
			}
			if seen[second].Label == changes[len(changes)-1].label && seen[second].Confidence >= threshold {
				c.from = float64(second)
			}
		}
		changes = append(changes, c)
	}
	return changes
}

func TestEachScriptedChangeIsReportedOnceAndOnTime(t *testing.T) {
	t.Parallel()
	script, broker, streams := form(shortScript, longScript), startBroker(t), startStreams(t)
	clip := script.film(t)
	expected := map[string][]change{scene.name: script.changes(t, clip, scene), corner.name: script.changes(t, clip, corner)}

	daemons, recorders, results := map[string]*device{}, map[string]*recorder{}, broker.subscribe("edged/+/+/+/result")
	for name, skip := range map[string]string{"skipping": "true", "not-skipping": "false"} {
		recorders[name] = broker.record(name)
		daemons[name] = newDevice(t, name, broker, "EDGED_SOURCE="+streams.url("clip"), "EDGED_SKIP_UNCHANGED="+skip, "EDGED_FPS="+form("2", "4"))
		daemons[name].programs = testkit.Built(t) // The race detector would add to the delays.
		daemons[name].setZones(scene.zone(), corner.zone())
		daemons[name].start()
	}
	streams.play("clip", clip)
	began := time.Now()
	time.Sleep(time.Until(began.Add(time.Duration(script.seconds-1) * time.Second)))

	for _, daemon := range daemons {
		daemon.awaitEmptyOutbox()
		require.Zero(t, daemon.Stop(syscall.SIGTERM))
	}

	whole := span{0, script.seconds}
	looks := func(name string, p place, during span) int {
		return countResults(t, results.Payloads("edged/"+name+"/main/"+p.name+"/result"), began, during)
	}
	for _, p := range []place{scene, corner} {
		for what, during := range map[string]span{"all": whole, "heavy noise": script.heavy} {
			t.Logf("%s, %s: %d classifications with skipping, %d without", p.name, what, looks("skipping", p, during), looks("not-skipping", p, during))
		}
	}
	assert.LessOrEqual(t, looks("skipping", scene, script.quiet), 2, "light noise is no change")
	assert.Greater(t, looks("not-skipping", scene, script.quiet), 2)
	assert.Less(t, looks("skipping", corner, whole), looks("not-skipping", corner, whole)/2, "nor is it in a small zone")
	for name, recorder := range recorders {
		requireUnbroken(t, recorder.events())
		for zone, changes := range expected {
			events := slices.DeleteFunc(slices.Clone(recorder.events()), func(d delivery) bool { return d.Zone != zone })
			checkReports(t, name+" "+zone, changes, events, began)
		}
	}
}

func checkReports(t *testing.T, subject string, changes []change, events []delivery, began time.Time) {
	t.Helper()
	var scripted, reported []string
	for _, c := range changes {
		scripted = append(scripted, c.label)
	}
	for _, event := range events {
		reported = append(reported, event.Label)
	}
	if !assert.Equal(t, scripted, reported, subject) {
		return
	}
	// early allows for how well the stream's start is known. late is for the wait for a look, twice, and for inference.
	early, late := form(1, 0.3), form(5.0, 2.0)
	for i, c := range changes[1:] {
		event := events[i+1]
		dated, arrived := event.Time.Sub(began).Seconds(), event.arrived.Sub(began).Seconds()
		what := fmt.Sprintf("%s: cut to %s at %g s", subject, c.label, c.at)
		if c.fade > 0 {
			what = fmt.Sprintf("%s: fade to %s, which takes over between %g and %g s", subject, c.label, c.from, c.until)
		}
		t.Logf("%s: dated %+.2f s, arrived %+.2f s", what, dated-c.until, arrived-c.until)
		assert.Greater(t, dated, c.from-early, what)
		assert.GreaterOrEqual(t, arrived-dated, hold, what)
		assert.Less(t, arrived, c.until+hold+late, what)
	}
}

func countResults(t *testing.T, payloads []string, began time.Time, during span) (count int) {
	t.Helper()
	for _, payload := range payloads {
		var result api.Result
		require.NoError(t, json.Unmarshal([]byte(payload), &result))
		if second := result.Time.Sub(began).Seconds(); second >= during.from && second < during.until {
			count++
		}
	}
	return count
}
