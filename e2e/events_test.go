package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
	"edged/internal/testkit/colours"
)

func changes(events []api.Event) (lines []string) {
	for _, e := range events {
		lines = append(lines, fmt.Sprint(e.Seq, " ", e.Previous, ">", e.Label))
	}
	return lines
}

func TestEventsWaitForTheBrokerAndARestartInventsNone(t *testing.T) {
	t.Parallel()
	d := newDevice(t).run()
	d.awaitEvents(1)
	d.show(colours.Green)
	d.awaitEvents(2)
	assert.EqualValues(t, 2, d.health().Outbox.Backlog)
	d.Stop(syscall.SIGKILL)

	subscriber := d.withBroker()
	d.run()
	subscriber.Await(zone+"label", "green")
	assert.Equal(t, d.events()[1].Time, parse[api.State](t, subscriber.Payloads(zone + "state")[len(subscriber.Payloads(zone+"label"))-1]).Since)
	d.Stop(syscall.SIGTERM)
	subscriber.Await(zone+"label", "unavailable")
	d.run()
	subscriber.Await(zone+"label", "green")
	d.show(colours.Grey)
	subscriber.Await(zone+"label", "unknown")
	require.NoError(t, os.Remove(d.photo))
	subscriber.Await(zone+"label", "unavailable")

	var received []api.Event
	for i, payload := range awaitPayloads(t, subscriber, zone+"event", 4) {
		assert.Regexp(t, `^{"id":"\w+","epoch":"\w+","seq":\d,"camera":"main","zone":"all","label":"\w+","previous":"\w+","confidence":[\d.]+,`+
			`"time":"[\dT:.-]+Z","clock_synced":\w+,"replayed":`+fmt.Sprint(i < 2)+`,"model":"colours"}$`, payload)
		received = append(received, parse[api.Event](t, payload))
	}
	assert.Equal(t, []string{"1 unavailable>red", "2 red>green", "3 green>unknown", "4 unknown>unavailable"}, changes(received))
	assert.Equal(t, received[2:], parse[[]api.Event](t, d.get("/api/events?after=2")))
	assert.Equal(t, received[0].Epoch, received[3].Epoch)
	assert.NotContains(t, subscriber.Payloads(zone+"label"), "red", "retained topics carry only the present")
}

func TestACloneAndADamagedOutboxStartANewEpoch(t *testing.T) {
	t.Parallel()
	d := newDevice(t).run()
	d.awaitEvents(1)
	original := d.events()[0]
	d.Stop(syscall.SIGTERM)
	files, err := filepath.Glob(d.state + "/devices/*/outbox/*.events")
	require.NoError(t, err)

	d.run("EDGED_DEVICE=clone").awaitEvents(1)
	assert.NotEqual(t, original.Epoch, d.events()[0].Epoch)
	assert.Contains(t, d.Stderr.String(), "set aside")
	d.Stop(syscall.SIGTERM)

	require.NoError(t, os.Truncate(files[0], 100))
	subscriber := d.withBroker()
	d.run()
	event := parse[api.Event](t, awaitPayloads(t, subscriber, zone+"event", 1)[0])
	assert.NotEqual(t, original.Epoch, event.Epoch)
	assert.EqualValues(t, 2, event.Seq)
	assert.Contains(t, subscriber.Payloads("edged/test/health")[0], "the outbox was damaged")
}

func TestAFullOrReadOnlyDiskIsReportedAndLabelsFlow(t *testing.T) {
	t.Parallel()
	for want, prepare := range map[string]string{
		"the disk is full":      `cat /dev/zero >"$EDGED_STATE_DIR/filler" 2>&-`,
		"read-only file system": `mount -o remount,ro "$EDGED_STATE_DIR"`,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			d := newDevice(t, "EDGED_DEVICE=test", "EDGED_ACCELERATOR=cpu")
			subscriber := d.withBroker()
			script := `mount -t tmpfs -o size=1m disk "$EDGED_STATE_DIR" || exit; ` + prepare + `; exec "$0" run --env-file /dev/null`
			line := slices.Concat(testkit.PrivateMounts(t), []string{"sh", "-c", script, filepath.Join(string(testkit.Raced(t)), "bin/edged")})
			d.Process = testkit.Start(t, d.env, line[0], line[1:]...)
			subscriber.Await(zone+"label", "red")
			d.show(colours.Blue)
			subscriber.Await(zone+"label", "blue")
			assert.Contains(t, awaitPayloads(t, subscriber, zone+"event", 2)[1], `"seq":2`)
			testkit.Await(t, &subscriber.Stdout, "cannot take them: "+want)
			assert.False(t, d.health().Outbox.OnDisk)

			if os.Remove(fmt.Sprintf("/proc/%d/root%s/filler", d.Family()[0].PID, d.state)) == nil {
				testkit.Until(t, "the disk's return", func() bool { return d.problems() == "" })
				assert.Positive(t, d.health().Outbox.Bytes)
			} else {
				assert.Contains(t, want, "read-only")
			}
		})
	}
}
