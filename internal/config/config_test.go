package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"edged/camera/wire"
	"edged/internal/testkit"
)

func load(t *testing.T, file string) (Settings, error) {
	t.Helper()
	return Load(testkit.Write(t, "edged.env", []byte(file)))
}

func TestTheSampleShowsTheDefaultsAndTheManualEverySetting(t *testing.T) {
	defaults, err := Load("")
	require.NoError(t, err)
	sample := string(testkit.Read(t, testkit.Path(t, "systemd/edged.env")))
	uncommented, err := load(t, strings.ReplaceAll(sample, "#EDGED_", "EDGED_"))
	require.NoError(t, err)
	assert.Equal(t, defaults, uncommented)
	manual := string(testkit.Read(t, testkit.Path(t, "docs/settings.md")))
	for _, name := range Names("MAIN") {
		assert.Contains(t, sample, "#"+strings.TrimSuffix(name, "_FILE")+"=")
		assert.Contains(t, manual, "`"+strings.Replace(strings.TrimSuffix(name, "_FILE"), "MAIN", "<NAME>", 1)+"`")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "EDGED_FPS=2\nEDGED_BROKER=nas\nEDGED_BROKER_USERNAME=me\nEDGED_BROKER_PASSWORD=#p$HOME@\\n'x\n"
	want, err := load(t, clean)
	require.NoError(t, err)
	assert.Equal(t, Rate(time.Second/2), want.FPS)
	assert.Equal(t, `#p$HOME@\n'x`, want.Broker.Password)
	assert.Equal(t, "mqtt://nas:1883", want.Broker.String())

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, file := range []string{
		utf16,
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.ReplaceAll(clean, "EDGED_", "\n# a comment\n  export EDGED_"),
		regexp.MustCompile(`=(.*)`).ReplaceAllString(clean, ` = "$1"  # why`),
		strings.Replace(clean, "=2", "=2 # slow", 1) + "EDGED_HOLD=",
	} {
		got, err := load(t, file)
		require.NoError(t, err, file)
		assert.Equal(t, want, got, file)
	}
}

func TestTheEnvironmentWinsAndIsCleared(t *testing.T) {
	t.Setenv("EDGED_THRESHOLD", "0.9")
	t.Setenv("EDGED_HOLD", "")
	t.Setenv("FPS", "1")
	t.Setenv("EDGED_LISTEN_PASSWORD_FILE", testkit.Write(t, "password", []byte(" pass word\r\n")))
	s, err := load(t, "EDGED_THRESHOLD=0.1\nEDGED_HOLD=3s\nEDGED_MQTT_LISTEN=:1884")
	require.NoError(t, err)
	assert.Equal(t, Fraction(0.9), s.Threshold)
	assert.Equal(t, Duration(3*time.Second), s.Hold)
	assert.Equal(t, Rate(time.Second/5), s.FPS)
	assert.Equal(t, " pass word", s.BrokerInUse().Password)
	assert.Equal(t, "mqtt://127.0.0.1:1884", s.BrokerInUse().String())
	assert.NotContains(t, fmt.Sprint(os.Environ()), "EDGED_")
}

func TestBadSettingsNameTheFixAndNoSecret(t *testing.T) {
	for file, want := range map[string]string{
		"\nEDGED_SORCE=x":                                            "line 2: EDGED_SORCE is not a setting: did you mean EDGED_SOURCE?",
		"fps=3":                                                      "did you mean EDGED_FPS?",
		"EDGED_BROKER_PASSWORD s3cret":                               "line 1: write a setting as NAME=VALUE",
		"EDGED_BROKER_PASSWORD=s3cret # old":                         "put the password between quotes",
		"EDGED_BROKER_PASSWORD=“s3cret”":                             "between two plain ones",
		"EDGED_FPS=1\nEDGED_FPS=2":                                   "line 2: EDGED_FPS has another value on line 1",
		"EDGED_FPS=2,5":                                              `EDGED_FPS: "2,5" is not a rate`,
		"EDGED_HTTP_LISTEN=:8420":                                    "set EDGED_LISTEN_PASSWORD",
		"EDGED_HTTP_LISTEN=8420":                                     "or off",
		"EDGED_HTTP_HOSTS=https://me:s3cret@gate":                    "without a scheme or port",
		"EDGED_OUTBOX_SIZE=64":                                       "give its unit",
		"EDGED_BROKER=nas\nEDGED_BROKER_CA=ca.pem":                   "would be in plain text",
		"EDGED_BROKER=mqtts://nas\nEDGED_BROKER_CA=/dev/null":        "holds no certificate",
		"EDGED_BROKER=mqtts://nas\nEDGED_BROKER_CERT=me.pem":         "EDGED_BROKER_KEY",
		"EDGED_LISTEN_KEY=me.key":                                    "EDGED_LISTEN_CERT",
		"EDGED_CAMERA_FRONT_GATE_SORCE=x":                            "did you mean EDGED_CAMERA_FRONT_GATE_SOURCE?",
		"EDGED_CAMERA_gate_SOURCE=x":                                 "did you mean EDGED_CAMERA_GATE_SOURCE?",
		"EDGED_CAMERA_GATE_PASSWORD=s3cret":                          "set EDGED_CAMERA_GATE_SOURCE",
		"EDGED_CAMERA_GATE_SOURCE=x\nEDGED_CAMERA_GATE_FPS=-1":       "EDGED_CAMERA_GATE_FPS: ",
		"EDGED_CAMERA_MAIN_SOURCE=x\nEDGED_SOURCE=y":                 "remove one",
		"EDGED_FPS=NaN":                                              "not a rate",
		"EDGED_THREADS=0":                                            "use 1 to 256",
		"EDGED_THRESHOLD=80":                                         "from 0 to 1",
		"EDGED_HOLD=2":                                               "give its unit",
		"EDGED_SKIP_UNCHANGED=maybe":                                 "neither true nor false",
		"EDGED_ACCELERATOR=cuda":                                     "use auto, gpu or cpu",
		"EDGED_DEVICE=gate/+":                                        "lower-case letters",
		"EDGED_TOPIC_PREFIX=a//b":                                    "lower-case letters",
		"EDGED_SOURCE=rtsp://me:s3cret#1@camera/main":                "_PASSWORD",
		"EDGED_SOURCE=rtsp://me:1@s3cret/2@camera/main":              "_PASSWORD",
		"EDGED_SOURCE=me:s3cret@camera/main":                         "rtsp://HOST/PATH",
		"EDGED_SOURCE=camera:554/password=s3cret":                    "rtsp://HOST/PATH",
		"EDGED_SOURCE=camera/snap.cgi?pwd=s3cret":                    "rtsp://HOST/PATH",
		"EDGED_SOURCE=rtps://me:s3cret@camera":                       "rtsp://HOST/PATH",
		"EDGED_BROKER=http://me:s3cret@nas":                          "mqtt://HOST:1883",
		"EDGED_BROKER_PASSWORD=s3cret":                               "set EDGED_BROKER",
		"EDGED_BROKER=nas\nEDGED_BROKER_PASSWORD=s3cret":             "set EDGED_BROKER_USERNAME",
		"EDGED_MQTT_LISTEN=1883":                                     "use HOST:PORT",
		"EDGED_MQTT_LISTEN=0.0.0.0:1883":                             "set EDGED_LISTEN_PASSWORD",
		"EDGED_LISTEN_PASSWORD_FILE=/dev/null":                       "/dev/null is empty",
		"EDGED_LISTEN_PASSWORD_FILE=/dev/zero":                       "over the limit",
		"EDGED_LISTEN_PASSWORD=s3cret\nEDGED_LISTEN_PASSWORD_FILE=x": "remove one",
	} {
		_, err := load(t, file)
		require.ErrorContains(t, err, want, file)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestNamedCameras(t *testing.T) {
	const named = "EDGED_FPS=2\nEDGED_CAMERA_FRONT_GATE_SOURCE=rtsp://gate\nEDGED_CAMERA_FRONT_GATE_FPS=0\nEDGED_CAMERA_2_SOURCE=/dev/video2\n"
	s, err := load(t, named+"EDGED_CAMERA_FRONT_GATE_PASSWORD_FILE="+testkit.Write(t, "password", []byte("s3cret\n")))
	require.NoError(t, err)
	require.Equal(t, []string{"2", "front_gate"}, s.CameraNames())
	assert.Equal(t, Rate(time.Second/2), s.Cameras[0].FPS)
	assert.Equal(t, Rate(wire.OnlyWhenAsked), s.Cameras[1].FPS)
	assert.Equal(t, "s3cret", s.Cameras[1].Password)
	assert.Empty(t, s.Cameras[0].Password)

	for file, want := range map[string][]string{"": {"main"}, named + "EDGED_SOURCE=/dev/video0": {"2", "front_gate", "main"}} {
		s, err = load(t, file)
		require.NoError(t, err)
		assert.Equal(t, want, s.CameraNames())
		assert.Equal(t, "/dev/video0", s.Cameras[len(want)-1].Source.String())
	}
}

func TestDeviceName(t *testing.T) {
	root, names := fstest.MapFS{}, map[Name]bool{}
	add := func(changes bool, files ...string) {
		for i := 0; i < len(files); i += 2 {
			root[files[i]] = &fstest.MapFile{Data: []byte(files[i+1])}
		}
		name, err := DeviceName(root)
		require.NoError(t, err)
		assert.Regexp(t, `^[0-9a-f]{10}$`, name)
		assert.Equal(t, changes, !names[name], files)
		names[name] = true
	}
	_, err := DeviceName(root)
	require.ErrorContains(t, err, "EDGED_DEVICE")
	adapter := func(name, kind, bus string) []string {
		dir := "sys/class/net/" + name
		return []string{dir + "/address", "02:" + name, dir + "/addr_assign_type", kind, dir + "/device/modalias", bus}
	}
	add(true, "etc/machine-id", "abc\n")
	add(false, adapter("random", "1\n", "pci:")...)
	add(false, adapter("dongle", "0\n", "usb:")...)
	add(true, adapter("eth0", "0\n", "pci:")...)
	add(false, "etc/machine-id", "reflashed\n")
	add(false, "sys/firmware/devicetree/base/serial-number", "0000\x00")
	add(true, "sys/firmware/devicetree/base/serial-number", "1421\x00")
}
