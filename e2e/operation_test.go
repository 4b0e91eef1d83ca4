package e2e

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
	"edged/internal/testkit/colours"
)

func TestCheckNamesEachFault(t *testing.T) {
	t.Parallel()
	d := newDevice(t, "EDGED_BROKER=", "EDGED_MQTT_LISTEN="+testkit.FreeAddress(t))
	good := d.edged("check")
	assert.Zero(t, good.Wait(), &good.Stdout)
	assert.Len(t, good.Stdout.Lines(), 7)

	d.env = append(d.env, "EDGED_BROKER="+d.broker, "EDGED_CAMERA_YARD_SOURCE=/dev/video99", "EDGED_STATE_DIR="+d.photo)
	bad := d.edged("check")
	assert.Equal(t, 1, bad.Wait())
	assert.Regexp(t, `(?s)FAULT state directory: [^\n]*EDGED_STATE_DIR\nok +camera main.*\nFAULT camera yard: [^\n]*EDGED_CAMERA_YARD_SOURCE.*\nFAULT broker: [^\n]*EDGED_BROKER`,
		bad.Stdout.String())
	assert.Equal(t, "edged: 3 of the checks failed\n", bad.Stderr.String())
}

func TestNeitherALabelNorASecretGetsLoose(t *testing.T) {
	t.Parallel()
	const hostile = "a\"}\\\n\x1b[2J/#+"
	d := newDevice(t, "EDGED_MODEL="+testkit.Write(t, "odd\n\x1b\xff.tflite", colours.Model(t, hostile, "", "unavailable")),
		"EDGED_CAMERA_YARD_SOURCE=rtsp://me:w0rd@"+testkit.FreeAddress(t)+"/w0rd?key=w0rd", "EDGED_BROKER_USERNAME=me", "EDGED_BROKER_PASSWORD="+password)
	subscriber := d.withBroker()
	d.run()
	subscriber.Await(zone+"label", "a\"}\\\ufffd\ufffd[2J/#+")
	d.awaitProblem("camera yard is offline")
	metrics, report, check := d.get("/metrics"), d.edged("status"), d.edged("check")
	faults, err := promlint.New(strings.NewReader(metrics)).Lint()
	require.NoError(t, err)
	assert.Empty(t, faults)
	assert.Contains(t, metrics, `edged_camera_online{camera="yard"} 0`)
	assert.Equal(t, "degraded\n", d.get("/healthz"))
	assert.Zero(t, report.Wait())
	assert.Regexp(t, `camera +main +online(.|\n)*PROBLEM +camera yard is offline`, report.Stdout.String())
	check.Wait()

	d.show(colours.Green)
	subscriber.Await(zone+"label", "class 1")
	d.show(colours.Blue)
	subscriber.Await(zone+"label", "unavailable (class 2)")
	for _, output := range []string{metrics, report.Stdout.String(), check.Stdout.String(), d.Stderr.String(), subscriber.Stdout.String()} {
		assert.NotContains(t, output, "w0rd")
		assert.NotContains(t, output, "\x1b")
	}
}

func TestTheHTTPGuards(t *testing.T) {
	t.Parallel()
	d := newDevice(t, "EDGED_LISTEN_PASSWORD="+password, "EDGED_HTTP_HOSTS=Gate.example, other.example").run()
	as := func(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }
	statusOf := func(path string, headers ...string) int {
		status, _ := d.request(http.MethodGet, path, "", append([]string{"Authorization", as("edged:" + password)}, headers...)...)
		return status
	}
	own, err := os.Hostname()
	require.NoError(t, err)
	for _, host := range []string{d.page, "localhost:80", "[::1]:8420", own, strings.Split(own, ".")[0] + ".local.", "gate.example"} {
		assert.Equal(t, http.StatusOK, statusOf("/api/status", "Host", host), host)
	}
	for _, headers := range [][]string{{"Host", "rebound.example"}, {"Origin", "http://elsewhere.example"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}} {
		assert.Equal(t, http.StatusForbidden, statusOf("/api/status", headers...), headers)
	}
	assert.Equal(t, http.StatusBadRequest, statusOf("/api/events?after=-1"))
	assert.Equal(t, http.StatusOK, statusOf("/healthz", "Authorization", ""))
	for _, path := range []string{"/", "/metrics", "/api/status", "/api/events", "/api/anything"} {
		assert.Equal(t, http.StatusUnauthorized, statusOf(path, "Authorization", ""), path)
	}
	assert.Equal(t, http.StatusUnauthorized, statusOf("/metrics", "Authorization", as("other:"+password)))
	for range 20 {
		statusOf("/metrics", "Authorization", as("edged:the old password"))
	}
	assert.Equal(t, http.StatusOK, statusOf("/metrics"))
	for guess := range 20 {
		statusOf("/metrics", "Authorization", as(fmt.Sprint("edged:", guess)))
	}
	assert.Equal(t, http.StatusTooManyRequests, statusOf("/metrics"))
}

func TestATakenPageAddressStopsNoLabel(t *testing.T) {
	t.Parallel()
	d := newDevice(t)
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", d.page)
	require.NoError(t, err)
	subscriber := d.withBroker()
	d.run()
	subscriber.Await(zone+"label", "red")
	testkit.Await(t, &subscriber.Stdout, "set EDGED_HTTP_LISTEN to another address")
	require.NoError(t, taken.Close())
	testkit.Until(t, "the page", func() bool { return d.get("/healthz") == "ok\n" })
}

func TestTheWatchdogIsFedWithoutCameraOrBroker(t *testing.T) {
	t.Parallel()
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: "@edged-test-" + testkit.FreeAddress(t)})
	require.NoError(t, err)
	defer socket.Close()
	d := newDevice(t, "EDGED_SOURCE=/dev/video99", "NOTIFY_SOCKET="+socket.LocalAddr().String(), "WATCHDOG_USEC=30000000").run()
	d.awaitProblem("the broker is offline")
	require.NoError(t, socket.SetReadDeadline(time.Now().Add(testkit.Patience)))
	for _, want := range []string{"READY=1", "WATCHDOG=1", "WATCHDOG=1", "WATCHDOG=1"} {
		message := make([]byte, 256)
		_, err := socket.Read(message)
		require.NoError(t, err)
		assert.Contains(t, string(message), want)
	}
}

// childWith returns the daemon's child whose first argument is the given one.
func childWith(t *testing.T, p *testkit.Process, argument string) int {
	t.Helper()
	family := p.Family()
	i := slices.IndexFunc(family, func(child procfs.Proc) bool {
		line, _ := child.CmdLine()
		return len(line) > 1 && line[1] == argument
	})
	require.Positive(t, i)
	return family[i].PID
}

func TestAGPUThatCrashesOrHangsGivesWayToTheCPU(t *testing.T) {
	t.Parallel()
	d := newDevice(t, append(testkit.Lavapipe(t), "EDGED_ACCELERATOR=gpu", "EDGED_SOURCE="+shuttle(t), "EDGED_MODEL=", "EDGED_SKIP_UNCHANGED=false", "EDGED_FPS=0.5")...)
	subscriber := d.withBroker()
	d.run()
	subscriber.Await(zone+"label", "space shuttle")
	labels := len(subscriber.Payloads(zone + "label"))
	for _, fault := range []struct {
		signal syscall.Signal
		want   string
	}{{syscall.SIGSEGV, "crashed"}, {syscall.SIGSTOP, "gave no answer"}} {
		d.reload()
		require.Equal(t, "gpu", d.health().Accelerator)
		require.NoError(t, syscall.Kill(childWith(t, d.Process, "gpu"), fault.signal))
		d.awaitProblem(fault.want)
		awaitPayloads(t, subscriber, zone+"result", len(subscriber.Payloads(zone+"result"))+1)
		testkit.Until(t, "health", func() bool {
			payloads := subscriber.Payloads("edged/test/health")
			return parse[api.Health](t, payloads[len(payloads)-1]).Accelerator == "cpu"
		})
		testkit.Until(t, "the child's end", func() bool { return len(d.Family()) == 2 })
	}
	assert.Len(t, subscriber.Payloads(zone+"label"), labels, "the label never went")
}
