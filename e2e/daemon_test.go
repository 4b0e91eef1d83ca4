// Package e2e tests the built programs against real peers.
package e2e

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

const (
	status       = "edged/test/status"
	cameraStatus = "edged/test/main/status"
	zone         = "edged/test/main/all/"
	password     = "p@ss$w0rd#1"
)

// start runs the edged that has the race detector, as the device "test".
func start(t *testing.T, command string, env ...string) *testkit.Process {
	t.Helper()
	env = append([]string{"EDGED_DEVICE=test", "EDGED_ACCELERATOR=cpu"}, env...)
	return testkit.Start(t, env, filepath.Join(string(testkit.Raced(t)), "bin/edged"), command, "--env-file", os.DevNull)
}

func shuttle(t *testing.T) string { t.Helper(); return testkit.Sample(t, "space_shuttle.jpg") }

func TestABeagleOverRTSPThroughBothBrokers(t *testing.T) {
	camera := testkit.FreeAddress(t)
	testkit.Stream(t, testkit.RTSPServer(t, camera, "me", password), camera, testkit.Shared(t, "data/photos/dog.jpg"))
	for _, setting := range []string{"EDGED_MQTT_LISTEN", "EDGED_BROKER"} {
		t.Run(setting, func(t *testing.T) {
			broker := testkit.FreeAddress(t)
			if setting == "EDGED_BROKER" {
				testkit.Mosquitto(t, broker)
			}
			daemon := start(t, "run", setting+"="+broker, "EDGED_SOURCE=rtsp://"+camera+"/camera",
				"EDGED_CAMERA_MAIN_USERNAME=me", "EDGED_CAMERA_MAIN_PASSWORD="+password)
			subscriber := testkit.Subscribe(t, broker, "edged/#")
			subscriber.Await(zone+"label", "beagle")
			subscriber.Await(status, "online")
			subscriber.Await(cameraStatus, "online")

			family := daemon.Family()
			require.Len(t, family, 2)
			arguments, _ := family[1].CmdLine()
			variables, _ := family[1].Environ()
			assert.NotContains(t, strings.Join(append(arguments, variables...), " "), "w0rd")

			assert.Zero(t, daemon.Stop(syscall.SIGTERM))
			subscriber.Await(status, "offline")
			subscriber.Await(cameraStatus, "offline")
			subscriber.Await(zone+"label", "unavailable")
			assert.ErrorIs(t, syscall.Kill(family[1].PID, 0), syscall.ESRCH, "the worker is gone")
			assert.NotContains(t, daemon.Stderr.String()+subscriber.Stdout.String(), "w0rd")
		})
	}
}

func TestTopicsAndPayloads(t *testing.T) {
	broker := testkit.FreeAddress(t)
	testkit.Mosquitto(t, broker)
	start(t, "run", "EDGED_BROKER=mqtt://"+broker, "EDGED_SOURCE="+shuttle(t), "EDGED_SKIP_UNCHANGED=false", "TZ=Asia/Tokyo")
	testkit.Subscribe(t, broker, "edged/#").Await(zone+"label", "space shuttle")

	// A later subscriber shows the flags: retained, then QoS.
	late := testkit.Subscribe(t, broker, "edged/#", "-F", "%t %r%q %p")
	testkit.Await(t, &late.Stdout, zone+"result")
	late.Await(status, "11 online")
	late.Await(cameraStatus, "11 online")
	late.Await(zone+"label", "11 space shuttle")
	const number, utc = `[0-9.e-]+`, `"\d{4}-\d\d-\d\dT[0-9:.]+Z"`
	assert.Regexp(t, `^11 {"label":"space shuttle","confidence":`+number+`,"since":`+utc+`}$`, late.Payloads(zone + "state")[0])
	result := late.Payloads(zone + "result")[0]
	assert.Regexp(t, `^00 {"label":"space shuttle","confidence":`+number+`,"top":\[{"index":812,"label":"space shuttle","confidence":`+number+
		`}(,{[^}]+}){4}\],"time":`+utc+`,"latency_ms":`+number+`,"model":"resnet18"}$`, result)
	assert.True(t, json.Valid([]byte(result[3:])))
}

func TestAStillSceneIsClassifiedOnceAndAChangeIsNoticed(t *testing.T) {
	broker, photo := testkit.FreeAddress(t), testkit.Write(t, "view.jpg", testkit.Read(t, shuttle(t)))
	testkit.Mosquitto(t, broker)
	subscriber := testkit.Subscribe(t, broker, "edged/#")
	start(t, "run", "EDGED_BROKER="+broker, "EDGED_SOURCE="+photo, "EDGED_FPS=max", "EDGED_HOLD_UNKNOWN=300ms", "EDGED_THRESHOLD=0.9")
	subscriber.Await(zone+"label", "space shuttle")
	time.Sleep(2 * time.Second)
	assert.LessOrEqual(t, len(subscriber.Payloads(zone+"result")), 3, "the first, and those already under way")

	require.NoError(t, os.Rename(testkit.FFmpeg(t, "grey.jpg", "-f", "lavfi", "-i", "color=gray", "-frames:v", "1"), photo))
	subscriber.Await(zone+"label", "unknown")
}

func TestALateBrokerARestartAndTheWill(t *testing.T) {
	address := testkit.FreeAddress(t)
	daemon := start(t, "run", "EDGED_BROKER="+address, "EDGED_BROKER_USERNAME=me", "EDGED_BROKER_PASSWORD="+password, "EDGED_SOURCE="+shuttle(t))
	testkit.Await(t, &daemon.Stderr, "check EDGED_BROKER")
	var subscriber testkit.Subscriber
	for restarts := range 2 {
		broker := testkit.Mosquitto(t, address, "me", password)
		subscriber = testkit.Subscribe(t, address, "edged/#", "-u", "me", "-P", password)
		subscriber.Await(zone+"label", "space shuttle")
		subscriber.Await(status, "online")
		if restarts == 0 {
			broker.Stop(syscall.SIGKILL)
		}
	}
	testkit.Await(t, &start(t, "listen", "EDGED_BROKER=me:wrong@"+address).Stderr, "check EDGED_BROKER_USERNAME")

	worker := daemon.Family()[1]
	daemon.Stop(syscall.SIGKILL)
	subscriber.Await(status, "offline")
	testkit.Until(t, "the worker's end", func() bool { return hasEnded(worker) })
}

func TestAStreamThatIsNotThereYet(t *testing.T) {
	camera, broker := testkit.FreeAddress(t), testkit.FreeAddress(t)
	server := testkit.RTSPServer(t, camera)
	daemon := start(t, "run", "EDGED_MQTT_LISTEN="+broker, "EDGED_SOURCE=rtsp://"+camera+"/camera")
	subscriber := testkit.Subscribe(t, broker, "edged/#")
	testkit.Await(t, &daemon.Stderr, "404 Not Found")
	subscriber.Await(zone+"label", "unavailable")
	testkit.Stream(t, server, camera, shuttle(t))
	subscriber.Await(zone+"label", "space shuttle")
}

func TestAStopWaitsForNoSilentPeer(t *testing.T) {
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	daemon := start(t, "run", "EDGED_BROKER="+silent.Addr().String(), "EDGED_SOURCE=rtsp://"+silent.Addr().String())
	for range 2 {
		connection, err := silent.Accept()
		require.NoError(t, err)
		defer connection.Close()
	}
	assert.Zero(t, daemon.Stop(syscall.SIGTERM))
	assert.NotContains(t, daemon.Stderr.String(), "offline", "it stopped before either timed out")
}

func TestTheEmbeddedBrokersPasswordAndListen(t *testing.T) {
	broker := testkit.FreeAddress(t)
	settings := []string{"EDGED_MQTT_LISTEN=" + broker, "EDGED_LISTEN_PASSWORD=" + password, "EDGED_TOPIC_PREFIX=home/cameras", "EDGED_SOURCE=" + shuttle(t)}
	listen := start(t, "listen", settings...)
	start(t, "run", settings...)
	testkit.Await(t, &listen.Stdout, "space shuttle")
	assert.Regexp(t, `test/main/all +space shuttle +\d+%`, listen.Stdout.String())
	for _, login := range [][]string{nil, {"-u", "edged", "-P", "wrong"}} {
		stranger := testkit.Subscribe(t, broker, "#", login...)
		assert.NotZero(t, stranger.Wait())
		assert.Empty(t, stranger.Stdout.String())
	}

	testkit.Run(t, nil, "mosquitto_pub", "-p", testkit.Port(broker), "-u", "edged", "-P", password, "-t", "home/cameras/other/status", "-m", "\x1b[2Jodd")
	testkit.Await(t, &listen.Stdout, "odd")
	assert.NotContains(t, listen.Stdout.String(), "\x1b")
	assert.Zero(t, listen.Stop(syscall.SIGINT))
}

func TestAnInstalledServiceIsValidAndReportsReady(t *testing.T) {
	root := t.TempDir()
	testkit.Run(t, nil, "env", "-C", testkit.Path(t), "scripts/install", "install", root+"/opt", root)
	require.NoError(t, os.Rename(root+root+"/opt", root+"/opt"))
	verify := testkit.Run(t, nil, "systemd-analyze", "verify", root+"/opt/lib/systemd/system/edged.service")
	assert.NotContains(t, verify.Stderr.String(), "edged")

	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: "@edged-test-" + testkit.FreeAddress(t)})
	require.NoError(t, err)
	defer socket.Close()
	broker := testkit.FreeAddress(t)
	env := append([]string{"NOTIFY_SOCKET=" + socket.LocalAddr().String(), "EDGED_MQTT_LISTEN=" + broker, "EDGED_SOURCE=" + shuttle(t)}, testkit.NoGPU...)
	testkit.Start(t, env, root+"/opt/bin/edged", "run", "--env-file", root+"/etc/edged/edged.env")
	message := make([]byte, 256)
	require.NoError(t, socket.SetReadDeadline(time.Now().Add(testkit.Patience)))
	n, err := socket.Read(message)
	require.NoError(t, err)
	assert.Regexp(t, `^READY=1\nSTATUS=Device [0-9a-f]{10}, on the cpu$`, string(message[:n]))
	testkit.Await(t, &testkit.Subscribe(t, broker, "edged/+/main/all/label").Stdout, "space shuttle")
}

func TestTheDemoPrintsLabels(t *testing.T) {
	env := append([]string{"DEMO_SOURCE=" + shuttle(t), "EDGED_MQTT_LISTEN=" + testkit.FreeAddress(t)}, testkit.NoGPU...)
	demo := testkit.Start(t, env, testkit.Path(t, "scripts/demo"))
	testkit.Await(t, &demo.Stdout, "space shuttle")
	assert.Zero(t, demo.Stop(syscall.SIGTERM))
}
