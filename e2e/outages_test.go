package e2e

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

// within logs how long something takes. The limit counts only with LONG=1, which is for a machine that is not busy.
func within(t *testing.T, limit time.Duration, what string, do func()) {
	t.Helper()
	start := time.Now()
	do()
	t.Logf("%s after %.2f s", what, time.Since(start).Seconds())
	if os.Getenv("LONG") == "1" {
		assert.Less(t, time.Since(start), limit, what)
	}
}

// runBuilt is run without the race detector, which delays an exit by a second.
func (d *device) runBuilt(env ...string) *device {
	d.env = append(d.env, env...)
	d.Process = d.edged("run")
	return d
}

// sendGarbage answers every connection with endless noise, until the returned function is called.
func sendGarbage(t *testing.T, address string) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	require.NoError(t, err)
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go func() {
				defer connection.Close()
				for err := error(nil); err == nil && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
					_, err = io.CopyN(connection, rand.Reader, 4096)
				}
			}()
		}
	}()
	return func() {
		cancel()
		listener.Close()
	}
}

func TestOneCamerasOutageDisturbsNoOther(t *testing.T) {
	t.Parallel()
	const gate = "edged/test/gate/"
	address, d := testkit.FreeAddress(t), newDevice(t)
	var server *testkit.Process
	serve := func() {
		server = testkit.RTSPServer(t, address)
		testkit.Stream(t, server, address, d.photo, "-tune", "zerolatency")
	}
	subscriber := d.withBroker()
	d.runBuilt("EDGED_CAMERA_GATE_SOURCE=rtsp://" + address + "/camera")
	subscriber.Await(zone+"label", "red")
	testkit.Await(t, &d.Stderr, "the camera is offline")
	steadyWorker, heard := 0, len(subscriber.Payloads(zone+"label"))
	testkit.Until(t, "a moment between attempts", func() bool {
		family := d.Family()
		steadyWorker = family[len(family)-1].PID
		return len(family) == 2
	})
	serve()
	subscriber.Await(gate+"all/label", "red")

	var stopGarbage func()
	for _, fault := range []struct {
		name          string
		cause, repair func()
	}{
		{"stalls", func() { server.Signal(syscall.SIGSTOP) }, func() { server.Stop(syscall.SIGKILL); serve() }},
		{"closes", func() { server.Stop(syscall.SIGKILL) }, serve},
		{"turns to garbage", func() { server.Stop(syscall.SIGKILL); stopGarbage = sendGarbage(t, address) }, func() {
			time.Sleep(3 * time.Second)
			assert.Equal(t, "offline", d.health().Cameras[0].Status)
			stopGarbage()
			serve()
		}},
		{"loses its worker", func() {
			for _, worker := range d.Family()[1:] {
				if worker.PID != steadyWorker {
					require.NoError(t, syscall.Kill(worker.PID, syscall.SIGKILL))
				}
			}
		}, func() {}},
	} {
		statuses, labels := len(subscriber.Payloads(gate+"status")), len(subscriber.Payloads(gate+"all/label"))
		fault.cause()
		within(t, 10*time.Second, "a stream that "+fault.name+" is offline", func() {
			assert.Equal(t, "offline", awaitPayloads(t, subscriber, gate+"status", statuses+1)[statuses])
		})
		fault.repair()
		within(t, 10*time.Second, "and has its label again", func() {
			assert.Equal(t, []string{"unavailable", "red"}, awaitPayloads(t, subscriber, gate+"all/label", labels+2)[labels:labels+2])
		})
	}
	assert.Len(t, subscriber.Payloads(zone+"label"), heard)
	assert.Zero(t, d.health().Cameras[1].Failures)
}

func TestAStopEndsEverythingInEachState(t *testing.T) {
	t.Parallel()
	labelled := func(d *device) { d.subscribe().Await(zone+"label", "red") }
	hasChild := func(d *device) { testkit.Until(d.t, "a child", func() bool { return len(d.Family()) > 1 }) }
	for name, reach := range map[string]func(d *device, broker *testkit.Process){
		"labelling": func(d *device, _ *testkit.Process) { labelled(d.runBuilt()) },
		"trying the GPU": func(d *device, _ *testkit.Process) {
			hasChild(d.runBuilt(append(testkit.Lavapipe(d.t), "EDGED_ACCELERATOR=gpu", "EDGED_MODEL=")...))
		},
		"opening a stream that sends garbage": func(d *device, _ *testkit.Process) {
			address := testkit.FreeAddress(d.t)
			d.t.Cleanup(sendGarbage(d.t, address))
			hasChild(d.runBuilt("EDGED_SOURCE=rtsp://" + address))
		},
		"with a frozen worker and GPU": func(d *device, _ *testkit.Process) {
			labelled(d.runBuilt(append(testkit.Lavapipe(d.t), "EDGED_ACCELERATOR=gpu", "EDGED_SKIP_UNCHANGED=false")...))
			for _, child := range []string{"gpu", "serve"} {
				require.NoError(d.t, syscall.Kill(childWith(d.t, d.Process, child), syscall.SIGSTOP))
				time.Sleep(500 * time.Millisecond)
			}
		},
		"with a frozen broker": func(d *device, broker *testkit.Process) {
			labelled(d.runBuilt("EDGED_SKIP_UNCHANGED=false", "EDGED_FPS=max"))
			broker.Signal(syscall.SIGSTOP)
			time.Sleep(time.Second)
		},
		"without a broker": func(d *device, broker *testkit.Process) {
			broker.Stop(syscall.SIGKILL)
			d.runBuilt().awaitEvents(1)
		},
		"paused": func(d *device, _ *testkit.Process) {
			labelled(d.runBuilt())
			d.request("POST", "/api/cameras/main/command", "pause")
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t)
			reach(d, testkit.Mosquitto(t, d.broker))
			children := d.Family()[1:]
			within(t, 2*time.Second, "all has ended", func() {
				assert.Zero(t, d.Stop(syscall.SIGTERM))
				for _, child := range children {
					testkit.Until(t, "a child's end", func() bool { return hasEnded(child) })
				}
			})
		})
	}
}

func hasEnded(process procfs.Proc) bool {
	stat, err := process.Stat()
	return err != nil || stat.State == "Z"
}
