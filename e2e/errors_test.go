package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
	"edged/models"
)

// assertFails wants one line of error, after any of information, and no output.
func assertFails(t *testing.T, p *testkit.Process, exit int, want string) {
	t.Helper()
	assert.Equal(t, exit, p.Wait(), want)
	assert.Empty(t, p.Stdout.String(), want)
	lines := slices.DeleteFunc(p.Stderr.Lines(), func(line string) bool { return strings.HasPrefix(line, "level=INFO") })
	if assert.Len(t, lines, 1, want) {
		assert.Regexp(t, "^edged: .*"+want, lines[0])
	}
}

func TestBadInputGivesOneMessageWithTheFix(t *testing.T) {
	model := testkit.Read(t, testkit.Built(t).Model())
	cut, photo, taken := testkit.Write(t, "cut.tflite", model[:len(model)/2]), shuttle(t), testkit.FreeAddress(t)
	testkit.Mosquitto(t, taken)
	g, err := models.Decode(model)
	require.NoError(t, err)
	g.Card.Labels = g.Card.Labels[1:]
	shifted, err := g.Encode()
	require.NoError(t, err)
	run := []string{"run", "--env-file", os.DevNull}
	for _, c := range []struct {
		env       string
		arguments []string
		exit      int
		want      string
	}{
		{"", []string{"classify", "--model", cut, photo}, 1, "cut.tflite: the file is cut off.*edged quantize"},
		{"", []string{"bench", "--model", cut}, 1, "cut.tflite: the file is cut off"},
		{"", []string{"classify", "--model", photo, photo}, 1, "not a .tflite model.*edged quantize"},
		{"", []string{"classify", "--model", "absent.tflite", photo}, 1, "no such file; check the path"},
		{"", []string{"classify", "absent.jpg"}, 1, "absent.jpg does not exist"},
		{"", []string{"classify", cut}, 1, "not a photo or video"},
		{"", []string{"eval", photo}, 1, "has no class"},
		{"", []string{"classify"}, 2, "see --help"},
		{"", []string{"eval", "--fit", "zoom", photo}, 2, "use stretch, pad"},
		{"EDGED_ACCELERATOR=gpu", []string{"classify", photo}, 1, "GPU was not found.*EDGED_ACCELERATOR"},
		{"EDGED_MODEL=" + cut, run, 2, "EDGED_MODEL.*cut off"},
		{"EDGED_MODEL=" + testkit.Write(t, "shifted.tflite", shifted), run, 2, "EDGED_MODEL.*999 labels"},
		{"EDGED_FSP=3", run, 2, "did you mean EDGED_FPS"},
		{"EDGED_BROKER=htp://nas", run, 2, "EDGED_BROKER: use an address such as"},
		{"EDGED_MQTT_LISTEN=" + taken, run, 2, "is taken.*EDGED_BROKER=mqtt://" + taken},
		{"EDGED_ACCELERATOR=gpu", run, 2, "GPU was not found"},
		{"EDGED_STATE_DIR=" + filepath.Dir(testkit.Write(t, "zones.yaml", []byte("zones: 3"))), run, 2, "zones.yaml, line 1"},
		{"EDGED_HTTP_LISTEN=" + testkit.FreeAddress(t), []string{"status", "--env-file", os.DevNull}, 1, "no daemon answers"},
		{"", []string{"run", "--env-file", "absent.env"}, 2, "check --env-file"},
	} {
		assertFails(t, testkit.Start(t, append([]string{c.env}, testkit.NoGPU...), edged(t), c.arguments...), c.exit, c.want)
	}
}

func TestAMissingPartIsNamed(t *testing.T) {
	prefix := t.TempDir()
	put := func(name string, data []byte) string {
		path := testkit.WriteIn(t, prefix, name, data)
		require.NoError(t, os.Chmod(path, 0o700))
		return path
	}
	program := put("bin/edged", testkit.Read(t, edged(t)))
	env := []string{"EDGED_MODEL=" + testkit.Built(t).Model(), "EDGED_MQTT_LISTEN=" + testkit.FreeAddress(t)}
	fails := func(want string) {
		assertFails(t, testkit.Start(t, env, program, "classify", shuttle(t), shuttle(t)), 1, want)
		assertFails(t, testkit.Start(t, env, program, "run", "--env-file", os.DevNull), 1, want)
	}
	worker := testkit.Read(t, testkit.Built(t).Worker())
	put("bin/edged-camera", []byte(strings.ReplaceAll(string(worker), "libopencv_videoio.so", "libopencv_missing.so")))
	fails("libLiteRt.so is missing: `make build`")
	put("lib/edged/libLiteRt.so", []byte("cut off"))
	fails("library does not load.*`make build`")
	put("lib/edged/libLiteRt.so", testkit.Read(t, testkit.Built(t).Runtime()+"/libLiteRt.so"))
	fails("libopencv_missing.*`make build` installs OpenCV")
	require.NoError(t, os.Remove(prefix+"/bin/edged-camera"))
	fails("edged-camera is missing: `make build`")
}

func TestAMissingCameraIsSaidOnceAndWaitedFor(t *testing.T) {
	broker, camera := testkit.FreeAddress(t), filepath.Join(t.TempDir(), "late.jpg")
	daemon := start(t, "run", "EDGED_MQTT_LISTEN="+broker, "EDGED_SOURCE="+camera)
	testkit.Await(t, &daemon.Stderr, "EDGED_SOURCE")
	time.Sleep(2 * time.Second)
	require.NoError(t, os.Symlink(shuttle(t), camera))
	testkit.Subscribe(t, broker, "edged/#").Await(zone+"label", "space shuttle")
	assert.Equal(t, 1, strings.Count(daemon.Stderr.String(), "level=ERROR"))
}

func TestAFailedQuantizeLeavesTheOldFileAndNoOther(t *testing.T) {
	output := testkit.Write(t, "model.tflite", []byte("the old model"))
	broken := filepath.Dir(testkit.Write(t, "cut.jpg", testkit.Read(t, shuttle(t))[:9000]))
	quantize := func(env []string, arguments ...string) *testkit.Process {
		return testkit.Start(t, env, edged(t), append([]string{"quantize", "-o", output}, arguments...)...)
	}
	assertFails(t, quantize(nil, weights, "--calibrate", broken), 1, "cut.jpg: the picture is cut off")
	assertFails(t, quantize(nil, weights, "--calibrate", t.TempDir()), 1, "holds no photos")
	assertFails(t, quantize(nil, weights, "--labels", testkit.Write(t, "labels.txt", []byte("a\nb\n"))), 1, "1000 classes, and --labels has 2")
	assertFails(t, quantize(nil, "absent.safetensors"), 1, "or a hub name")
	assertFails(t, quantize([]string{"XDG_CACHE_HOME=" + t.TempDir(), "HF_ENDPOINT=http://" + testkit.FreeAddress(t)}, weights), 1, "HF_ENDPOINT")
	assertFails(t, quantize(nil, weights, "--size", "big"), 2, "224 or 320x240")
	assertFails(t, quantize(nil, weights, "--mean", "124,116,104"), 2, "divide those for 0 to 255")
	interrupted := quantize(nil, weights)
	testkit.Await(t, &interrupted.Stderr, "ImageNet")
	interrupted.Stop(syscall.SIGINT)
	assertFails(t, interrupted, 1, "interrupted")

	files, err := os.ReadDir(filepath.Dir(output))
	require.NoError(t, err)
	assert.Len(t, files, 1)
	assert.Equal(t, "the old model", string(testkit.Read(t, output)))
}
