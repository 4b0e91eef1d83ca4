package endurance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
)

// The soak's clip has a still photo, one that changes every 8 s, and below that a lamp that changes colour every second.
var stillBox, slowBox, lampBox = box{0, 0, 0.5, 0.875}, box{0.5, 0, 0.5, 0.875}, box{0.6, 0.9, 0.3, 0.08}

func soakClip(t *testing.T) string {
	t.Helper()
	return encode(t, "-i", photo(t, "shuttle"), "-i", photo(t, "pizza"), "-i", photo(t, "taxis"), "-t", "16", "-filter_complex",
		fmt.Sprintf("[0]%s[still];[1]%[1]s[one];[2]%[1]s[other];color=gray:448x256:10[ground];", still(224))+
			"[ground][still]overlay[a];[a][one]overlay=224[b];[b][other]overlay=224:enable='gte(t,8)',"+
			"drawbox=224:224:224:32:red:fill,drawbox=224:224:224:32:blue:fill:enable='gte(mod(t,2),1)',noise=alls=6:allf=t")
}

func startSite(t *testing.T) *site {
	t.Helper()
	s := &site{t: t, chance: seeded(t), broker: startBroker(t), streams: startStreams(t), clip: soakClip(t), senders: map[string]*testkit.Process{}}
	lamp := []string{"model: " + colourModel(t), "hold: 0s"}
	env := []string{"EDGED_SNAPSHOTS=true", "EDGED_FPS=" + form("2", "5")}
	for _, camera := range append([]string{steadyCamera}, faultyCameras...) {
		env = append(env, "EDGED_CAMERA_"+strings.ToUpper(camera)+"_SOURCE="+s.streams.url(camera))
		if s.zones = append(s.zones, zone(camera, "lamp", lampBox, lamp...)); isLong() || camera == steadyCamera {
			s.zones = append(s.zones, zone(camera, "slow", slowBox))
		}
	}
	s.streams.play(steadyCamera, s.clip)
	s.recorder, s.daemon = s.broker.record("soak"), newDevice(t, "soak", s.broker, env...)
	s.daemon.setZones(s.zones...)
	s.daemon.start()

	// One zone each, so that writes have one cause, and no event shares its write with another.
	s.bystanders = map[string]*device{}
	for name, only := range map[string]string{"still": zone("main", "still", stillBox), "flapping": zone("main", "lamp", lampBox, lamp...)} {
		s.bystanders[name] = newDevice(t, name, s.broker, "EDGED_SOURCE="+s.streams.url(steadyCamera))
		s.bystanders[name].setZones(only)
		s.bystanders[name].start()
	}
	for _, d := range s.bystanders {
		d.awaitLabels()
	}
	for _, camera := range faultyCameras {
		s.senders[camera] = s.streams.play(camera, s.clip)
	}
	s.daemon.awaitLabels()
	return s
}

func TestSoak(t *testing.T) {
	t.Parallel()
	length := time.Duration(form(0, number(t, "SOAK_MINUTES", 30))) * time.Minute
	s := startSite(t)
	still, flapping, recorder := s.bystanders["still"], s.bystanders["flapping"], s.recorder
	still.awaitConnection()
	still.awaitEmptyOutbox()
	time.Sleep(time.Second) // For the write that notes the first event as sent.
	stillBefore, flappingBefore, eventsBefore := written(t, still.Process), written(t, flapping.Process), flapping.health().Outbox.Seq

	var daemon, steadyWorker, otherWorkers []usage
	began, rounds := time.Now(), 0
	for ; rounds < 2 || time.Since(began) < length; rounds++ {
		s.suffer(isLong() || rounds == 0) // A stall takes the longest.
		for range 10 {
			time.Sleep(100 * time.Millisecond)
			workers := s.workers()
			daemon = append(daemon, usageOf(t, s.daemon.Family()[0]))
			steadyWorker, otherWorkers = append(steadyWorker, usageOf(t, workers[0])), append(otherWorkers, usageOf(t, workers[1:]...))
		}
	}
	t.Logf("%d rounds of faults in %s", rounds, time.Since(began).Round(time.Second))

	// The short form ends before heaps and thread pools have their size, and the race detector adds to both.
	slack := form(usage{memoryMiB: 48, threads: 8}, usage{memoryMiB: 4, threads: 3})
	assertFlat(t, "the daemon", daemon, slack)
	assertFlat(t, "the steady camera's worker", steadyWorker, slack)
	assertFlat(t, "the other three workers", otherWorkers, usage{memoryMiB: 3 * slack.memoryMiB, threads: 3 * slack.threads})

	stillBytes, flappingBytes := written(t, still.Process)-stillBefore, written(t, flapping.Process)-flappingBefore
	flaps := flapping.health().Outbox.Seq - eventsBefore
	require.Positive(t, flaps)
	t.Logf("written to disk: %d bytes for the still scene; %.1f KiB for each of the flapping one's %d events", stillBytes, float64(flappingBytes/flaps)/1024, flaps)
	require.Positive(t, flappingBytes, "this file system counts writes")
	assert.Zero(t, stillBytes)
	assert.Less(t, flappingBytes/flaps, uint64(32<<10))

	last := s.daemon.health().Outbox.Seq
	testkit.Until(t, "the last event", func() bool { return len(recorder.events()) >= int(last) })
	requireUnbroken(t, recorder.events())
	if isLong() { // A machine that is busy with other tests may fall behind any stream.
		outage := func(d delivery) bool { return d.Camera == steadyCamera && d.Label == api.Unavailable }
		assert.False(t, slices.ContainsFunc(recorder.events(), outage), "the faults of others leave the steady camera alone")
	}
	t.Logf("%d events from the four cameras, without a gap", len(recorder.events()))
}
