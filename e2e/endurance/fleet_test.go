package endurance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"edged/internal/api"
	"edged/internal/testkit"
)

// shown returns the last word that `edged listen` has had on each device, camera and zone.
func shown(listen *testkit.Process) map[string]string {
	last := map[string]string{}
	for _, line := range listen.Stdout.Lines() {
		fields := strings.Fields(line) // date, time, subject, label
		last[fields[2]] = fields[3]
	}
	return last
}

func TestOneListenShowsAFleet(t *testing.T) {
	t.Parallel()
	broker, view := startBroker(t), filepath.Join(t.TempDir(), "view.png")
	paint(t, view, 0)
	var listen *testkit.Process
	fleet, size, began := map[string]*device{}, form(6, 20), time.Now()
	for i := range size {
		// Half are there before the listener, and half come later.
		if i == size/2 {
			listen = edged(t, usualPrograms(t), []string{"EDGED_BROKER=" + broker.address}, "listen", "--env-file", os.DevNull)
		}
		// Each has labels of its own, so that none can stand in for another.
		name := fmt.Sprintf("device-%02d", i)
		fleet[name] = newDevice(t, name, broker, "EDGED_SOURCE="+view, "EDGED_MODEL="+colourModel(t, "red-"+name, "green-"+name, "blue-"+name))
		fleet[name].start()
	}
	awaitAll := func(subject string, word func(name string) string) {
		for name := range fleet {
			testkit.Until(t, name+subject+" "+word(name), func() bool { return shown(listen)[name+subject] == word(name) })
		}
	}
	awaitAll("", func(string) string { return api.Online })
	awaitAll("/main", func(string) string { return api.Online })
	awaitAll("/main/all", func(name string) string { return "red-" + name })
	allUp := time.Since(began)

	changed := time.Now()
	paint(t, view, 2)
	awaitAll("/main/all", func(name string) string { return "blue-" + name })
	t.Logf("%d daemons started and shown in %s; a change, with its hold of 1 s, shown for all in %s",
		size, allUp.Round(time.Millisecond), time.Since(changed).Round(time.Millisecond))
	assert.Len(t, shown(listen), 3*size)

	signals := []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}
	for name, daemon := range fleet {
		assert.EqualValues(t, 1, daemon.health().Broker.Connections, "no other took the place of %s", name)
		daemon.Stop(signals[0])
		signals[0], signals[1] = signals[1], signals[0]
	}
	awaitAll("", func(string) string { return api.Offline })
}
