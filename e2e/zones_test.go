package e2e

import (
	"encoding/hex"
	"fmt"
	"image/jpeg"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
	"edged/internal/testkit/colours"
)

const (
	left, right = "edged/test/main/left/", "edged/test/main/right/"
	command     = "edged/test/main/command"
	discovery   = "homeassistant/device/edged-test/config"
)

func TestCamerasZonesAndAReloadWithNoGap(t *testing.T) {
	t.Parallel()
	d := newDevice(t, "EDGED_CAMERA_LAUNCH_PAD_SOURCE="+shuttle(t))
	zones := halves + fmt.Sprintf("- {name: sky, camera: launch_pad, box: [0, 0, 1, 1], model: %q}\n", testkit.Built(t).Model())
	d.write("zones.yaml", zones)
	d.show(colours.Red, colours.Blue)
	subscriber := d.withBroker()
	d.run()
	subscriber.Await(left+"label", "red")
	subscriber.Await(right+"label", "blue")
	subscriber.Await("edged/test/launch_pad/sky/label", "space shuttle")
	assert.Len(t, d.health().Models, 2)
	workers, heard := d.Family(), len(subscriber.Payloads(right+"label"))

	zones = strings.Replace(zones, "name: right,", "name: right, model: own.tflite,", 1)
	d.write("zones.yaml", zones)
	for _, last := range []string{"bleu", "blau"} {
		d.write("own.tflite", string(colours.Model(t, "a", "b", last)))
		d.reload()
		subscriber.Await(right+"label", last)
	}
	for _, bad := range [][3]string{
		{"own.tflite", "cut off", "line 3: zone right: cannot use the model"},
		{"zones.yaml", strings.Replace(halves, "name: left,", "name: left, active: read,", 1), `labels are ["red" "green" "blue"]`},
		{"zones.yaml", "zones:\n- name: x\n  box: [2]", "line 3"},
	} {
		d.write(bad[0], bad[1])
		d.reload()
		assert.Contains(t, d.problems(), bad[2])
		check := d.edged("check", "--offline")
		assert.Equal(t, 2, check.Wait(), "which fails systemctl reload")
		assert.Contains(t, check.Stdout.String(), bad[2])
	}
	d.show(colours.Red, colours.Green)
	subscriber.Await(right+"label", "b")
	assert.Equal(t, []string{"bleu", "blau", "b"}, subscriber.Payloads(right + "label")[heard:])
	assert.Equal(t, fmt.Sprint(workers), fmt.Sprint(d.Family()))
	assert.Equal(t, 4, strings.Count(d.Stderr.String(), "model loaded"), "only new files are loaded")

	d.write("zones.yaml", halves)
	d.reload()
	assert.Empty(t, d.problems())
	assert.Len(t, d.health().Models, 1)
}

func TestARemovedZoneLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	d := newDevice(t)
	broker := testkit.Mosquitto(t, d.broker)
	subscriber := d.subscribe()
	rename := func(name string) { d.write("zones.yaml", fmt.Sprintf("zones: [{name: %s, box: [0, 0, 1, 1]}]", name)) }
	replaced := func(old, name string) {
		subscriber.Await("edged/test/main/"+name+"/label", "red")
		subscriber.Await("edged/test/main/"+old+"/label", "(null)")
		subscriber.Await("edged/test/main/"+old+"/state", "(null)")
		testkit.Await(t, &subscriber.Stdout, `"label-main-`+old+`":{"platform":"sensor"}`)
		testkit.Until(t, "discovery without it", func() bool {
			payloads := subscriber.Payloads(discovery)
			return !strings.Contains(payloads[len(payloads)-1], old)
		})
	}
	rename("first")
	d.run()
	subscriber.Await("edged/test/main/first/label", "red")
	rename("second")
	d.reload()
	replaced("first", "second")

	// While stopped, with a broker that has forgotten what Home Assistant has not.
	d.Stop(syscall.SIGTERM)
	broker.Stop(syscall.SIGKILL)
	rename("third")
	subscriber = d.withBroker()
	d.run()
	replaced("second", "third")

	// On a new card, which has forgotten what the broker has not.
	d.Stop(syscall.SIGTERM)
	d.state = t.TempDir()
	rename("fourth")
	d.run("EDGED_STATE_DIR=" + d.state)
	replaced("third", "fourth")

	before := len(subscriber.Payloads(discovery))
	d.publish("homeassistant/status", "online")
	awaitPayloads(t, subscriber, discovery, before+1)
	d.Stop(syscall.SIGTERM)
	d.run("EDGED_STATE_DIR="+d.state, "EDGED_HOME_ASSISTANT=false")
	subscriber.Await(discovery, "(null)")
}

func TestEachLookGetsOneFreshAnswer(t *testing.T) {
	t.Parallel()
	d := newDevice(t, "EDGED_FPS=0", "EDGED_HOLD=1h")
	d.write("zones.yaml", halves)
	subscriber := d.withBroker()
	d.run()
	subscriber.Await(cameraStatus, "online")
	subscriber.Await(status, "online")
	for i := range 6 {
		colour, want := colours.Green, "green"
		if i%2 == 0 {
			colour, want = colours.Blue, "blue"
		}
		d.show(colour)
		asked := time.Now()
		d.publish(command, fmt.Sprintf(`{"command":"look","id":"part %d"}`, i))
		answer := parse[api.Answer](t, awaitPayloads(t, subscriber, left+"answer", i+1)[i])
		assert.Equal(t, fmt.Sprintf(`"part %d" %s`, i, want), fmt.Sprintf("%s %s", answer.RequestID, answer.Label))
		assert.True(t, answer.Time.After(asked))
		subscriber.Await(right+"label", want)
	}
	assert.Len(t, awaitPayloads(t, subscriber, left+"result", 6), 6, "nothing is classified unasked")

	const burst = 100
	d.publish(command, "look", "--repeat", fmt.Sprint(burst))
	d.reload()
	awaitPayloads(t, subscriber, right+"answer", 6+burst)
	d.publish(command, "pause")
	d.publish(command, `{"command":"look","id":1}`)
	for _, zone := range []string{left, right} {
		subscriber.Await(zone+"answer", `{"request_id":1,"error":"the camera is paused"}`)
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(subscriber.Payloads(zone+"answer")))), 6+burst+1)
		assert.Len(t, subscriber.Payloads(zone+"answer"), 6+burst+1)
	}
	d.publish(command, "resume")
	d.publish(command, "look")
	assert.Contains(t, awaitPayloads(t, subscriber, left+"answer", 6+burst+2)[6+burst+1], `"label":"green"`, "a look waits for the camera to open")

	subscriber.Await(right+"label", "green")
	d.write("zones.yaml", strings.Replace(halves, "[0.5, 0, 0.5, 1]", "[0.6, 0, 0.4, 1]", 1))
	d.reload()
	subscriber.Await(right+"label", "unavailable")
}

func TestAPauseOutlastsARestartAndARetainedCommandIsIgnored(t *testing.T) {
	t.Parallel()
	d := newDevice(t)
	subscriber := d.withBroker()
	d.publish(command, "pause", "-r")
	d.run()
	subscriber.Await(zone+"label", "red")
	d.publish(command, "pause")
	subscriber.Await(cameraStatus, "paused")
	subscriber.Await(zone+"label", "unavailable")
	testkit.Until(t, "the worker's end", func() bool { return len(d.Family()) == 1 })

	d.Stop(syscall.SIGTERM)
	d.publish(command, "resume", "-r")
	subscriber.Await(status, "offline")
	d.run()
	subscriber.Await(status, "online")
	assert.Equal(t, "paused", d.health().Cameras[0].Status)
	assert.Empty(t, d.problems())
	d.publish(command, "resume")
	subscriber.Await(zone+"label", "red")
}

func TestASnapshotComesWithEachEvent(t *testing.T) {
	t.Parallel()
	d := newDevice(t, "EDGED_SNAPSHOTS=true")
	d.write("zones.yaml", halves)
	d.show(colours.Red, colours.Blue)
	testkit.Mosquitto(t, d.broker)
	subscriber := d.subscribe("-F", "%t %x")
	d.run()
	subscriber.Await(right+"label", hex.EncodeToString([]byte("blue")))
	subscriber.Await(status, hex.EncodeToString([]byte("online")))
	d.show(colours.Red, colours.Green)
	testkit.Until(t, "a green snapshot", func() bool {
		return slices.ContainsFunc(subscriber.Payloads(right+"snapshot"), func(payload string) bool {
			picture, err := jpeg.Decode(hex.NewDecoder(strings.NewReader(payload)))
			require.NoError(t, err)
			assert.Equal(t, "(64,48)", picture.Bounds().Size().String())
			_, green, _, _ := picture.At(0, 0).RGBA()
			return green > 0xf000
		})
	})
	assert.LessOrEqual(t, len(subscriber.Payloads(right+"snapshot")), 2)
}
