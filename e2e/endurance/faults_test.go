package endurance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
)

// site is a daemon with four cameras, and all that can go wrong around it.
type site struct {
	t        *testing.T
	chance   *rand.Rand
	broker   *broker
	streams  streams
	clip     string
	senders  map[string]*testkit.Process
	daemon   *device
	zones    []string
	recorder *recorder
	// bystanders are other daemons on the steady camera, by name. They share in broker restarts, reloads and looks.
	bystanders map[string]*device
}

// The steady camera has no faults, so its worker lives through the whole run.
const steadyCamera = "steady"

var faultyCameras = []string{"first", "second", "third"}

// workers returns the daemon's, with the steady camera's first: it is the oldest.
func (s *site) workers() []procfs.Proc {
	started := func(p procfs.Proc) uint64 {
		stat, err := p.Stat()
		require.NoError(s.t, err)
		return stat.Starttime
	}
	workers := s.daemon.Family()[1:]
	require.Len(s.t, workers, 1+len(faultyCameras), "a worker for each camera")
	slices.SortFunc(workers, func(a, b procfs.Proc) int { return cmp.Compare(started(a), started(b)) })
	return workers
}

// awaitFailure does something to a camera, and waits until the daemon has noticed.
func (s *site) awaitFailure(cause func()) {
	failures := func() (count uint64) {
		for _, camera := range s.daemon.health().Cameras {
			count += camera.Failures
		}
		return count
	}
	before := failures()
	cause()
	testkit.Until(s.t, "a camera's failure", func() bool { return failures() > before })
}

func (s *site) breakStream(with syscall.Signal) {
	camera := faultyCameras[s.chance.IntN(len(faultyCameras))]
	s.awaitFailure(func() { signal(s.t, s.senders[camera], with) })
	if with == syscall.SIGSTOP {
		s.senders[camera].Stop(syscall.SIGKILL)
	}
	s.senders[camera] = s.streams.play(camera, s.clip)
}

func (s *site) stallStream() { s.breakStream(syscall.SIGSTOP) }
func (s *site) closeStream() { s.breakStream(syscall.SIGKILL) }

func (s *site) killWorker() {
	worker := s.workers()[1+s.chance.IntN(len(faultyCameras))]
	s.awaitFailure(func() { require.NoError(s.t, syscall.Kill(worker.PID, syscall.SIGKILL)) })
}

func (s *site) restartBroker() {
	s.broker.stop()
	s.broker.start()
	s.daemon.awaitConnection()
	for _, d := range s.bystanders {
		d.awaitConnection()
	}
}

// reload adds a zone with a model of its own, and takes it away again.
func (s *site) reload() {
	testkit.WriteIn(s.t, s.daemon.state, "extra.tflite", testkit.Read(s.t, testkit.Built(s.t).Model()))
	s.daemon.setZones(append(s.zones, zone(steadyCamera, "extra", stillBox, "model: extra.tflite"))...)
	s.daemon.reload()
	s.daemon.awaitLabels()
	s.daemon.setZones(s.zones...)
	s.daemon.reload()
	for _, d := range s.bystanders {
		d.reload()
	}
}

// look asks each camera, and waits for each zone's answer.
func (s *site) look() {
	answers := s.broker.subscribe("edged/+/+/+/answer")
	defer answers.Stop(syscall.SIGTERM)
	for _, camera := range append([]string{steadyCamera}, faultyCameras...) {
		s.broker.publish(fmt.Sprintf("edged/soak/%s/command", camera), api.Look)
	}
	for name := range s.bystanders {
		s.broker.publish(fmt.Sprintf("edged/%s/main/command", name), api.Look)
	}
	testkit.Until(s.t, "the answers", func() bool { return len(answers.Stdout.Lines()[1:]) == len(s.zones)+len(s.bystanders) })
	for _, line := range answers.Stdout.Lines()[1:] {
		var answer api.Answer
		_, payload, _ := strings.Cut(line, " ")
		require.NoError(s.t, json.Unmarshal([]byte(payload), &answer))
		require.Empty(s.t, answer.Error)
	}
}

// suffer goes through each kind of fault in a random order, and lets the daemon get over each.
func (s *site) suffer(withStall bool) {
	faults := []func(){s.closeStream, s.killWorker, s.restartBroker, s.reload, s.look}
	if withStall {
		faults = append(faults, s.stallStream)
	}
	for _, i := range s.chance.Perm(len(faults)) {
		faults[i]()
		s.daemon.awaitLabels()
	}
}
