//go:build device

package device

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
	"edged/internal/testkit/colours"
	"edged/internal/testkit/images"
)

const (
	settings = "EDGED_SOURCE=/srv/view.png\nEDGED_MODEL=/etc/edged/colours.tflite\nEDGED_HOLD=0s\nEDGED_FPS=2\n"
	zones    = "zones:\n- {name: view, camera: main, box: [0, 0, 1, 1]}\n"
	// get sets $answer to the page's for a path. It starts no program, since that is slow here.
	get = `get() { exec 3<>/dev/tcp/127.0.0.1/8420; printf 'GET %s HTTP/1.0\r\nHost: localhost\r\n\r\n' "$1" >&3; read -rd '' answer <&3 || true; answer=${answer#*$'\r\n\r\n'}; }; `
)

// life is one card's, from its first boot to the package's removal.
type life struct {
	board
	*guest
	subscriber testkit.Subscriber
	// topics is the device's prefix.
	topics string
}

func TestTheLifeOfACard(t *testing.T) {
	photos := t.TempDir()
	colours.Show(t, photos+"/view.png", colours.Red)
	colours.Show(t, photos+"/red.png", colours.Red)
	colours.Show(t, photos+"/green.png", colours.Green)
	l := &life{board: flash(t, "amd64", images.Pi, images.Make(t, images.Pi, root(t, "amd64"), 20), makeDeb(t, "", "1"), settings,
		"--zones", testkit.Write(t, "zones.yaml", []byte(zones)), "--ntp", "localhost", "--add", photos+"/view.png:/srv/",
		"--add", photos+":/etc/edged/photos", "--add", makeDeb(t, "", "2")+":/srv/upgrade.deb",
		"--add", testkit.Write(t, "colours.tflite", colours.Model(t))+":/etc/edged/",
		"--add", testkit.Write(t, "fstab", []byte("/dev/vda1 /boot/firmware vfat defaults 0 0\n"))+":/etc/")}
	for _, stage := range []string{"half-installed edged", "half-configured libopencv-videoio"} {
		g := l.powerOn(t)
		g.run("grep -qm1 'status " + stage + "' < <(tail -n +1 -s 0.1 -F /var/log/dpkg.log 2>/dev/null)")
		g.cutPower()
	}

	broker := testkit.Mosquitto(t, l.broker)
	l.subscriber, l.guest = testkit.Subscribe(t, l.broker, "edged/#"), l.powerOn(t)
	l.awaitReady()
	l.await("[ ! -e /var/lib/edged-install ]")
	assert.Empty(t, l.run("dpkg --audit; apt-get check -qq; find /etc/systemd -name 'edged-install*'"))
	l.topics = "edged/" + l.health().Device + "/"
	l.awaitPayload("main/view/label", "red")
	t.Log("the first boot has survived two power cuts")

	step := func(name string, run func(*life)) {
		t.Run(name, func(t *testing.T) {
			within := *l
			within.guest = l.in(t)
			run(&within)
		})
	}
	step("sandbox", func(l *life) { l.isSandboxed() })
	step("reload", (*life).reloads)
	step("watchdog", (*life).worksAfterTheWatchdog)
	step("wrong settings", (*life).staysDownOnWrongSettings)
	step("camera", (*life).followsACamera)
	step("upgrade", (*life).upgrades)

	// The broker is away until the last cut, so only the card can have kept the events.
	l.run(fmt.Sprintf("systemctl stop edged; sed -i /_USB_/d /etc/edged/edged.env; echo '%s' >/var/lib/edged/zones.yaml; sync", zones))
	broker.Stop(syscall.SIGTERM)
	l.run("systemctl start edged")
	stored := l.cutPowerAfterEvents(t)
	l.awaitReady()
	l.run("systemctl stop edged")
	l.subscriber.Stop(syscall.SIGKILL)
	testkit.Mosquitto(t, l.broker)
	l.subscriber = testkit.Subscribe(t, l.broker, "edged/#")
	l.run("systemctl start edged")
	step("no event is lost", func(l *life) { l.delivers(stored) })
	step("clone", (*life).differsFromItsClone)
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func (g *guest) health() api.Health {
	return parse[api.Health](g.t, g.run(get+`get /api/status; echo "$answer"`))
}

func (g *guest) events() []api.Event {
	return parse[[]api.Event](g.t, g.run(get+`get /api/events; echo "$answer"`))
}

func (l *life) awaitPayload(topic, payload string) {
	l.t.Helper()
	awaitPayload(l.t, l.subscriber, l.topics+topic, payload)
}

// cutPowerAfterEvents cuts as soon as the daemon shows a new event, and returns those events.
func (l *life) cutPowerAfterEvents(t *testing.T) (stored []api.Event) {
	t.Helper()
	for cut := range 20 {
		l.awaitReady()
		l.await(get + `get /api/status; [[ $answer == *'"seen"'* ]]`)
		health, colour := l.health(), "green"
		if health.Cameras[0].Zones[0].Seen.Label == colour {
			colour = "red"
		}
		// Nothing here syncs after the change, since that could sync the event too.
		answer, delay, _ := strings.Cut(l.run(get+fmt.Sprintf(`cd /srv; cp -a /etc/edged/photos/%[1]s.png next; sync next; unseen=$EPOCHREALTIME; mv next view.png
			until asked=$EPOCHREALTIME; get '/api/events?after=%[2]d'; [[ $answer == *'"label":"%[1]s"'* ]]; do unseen=$asked; sleep 0.05; done
			echo "${answer%%]*}]|$(((${EPOCHREALTIME/.} - ${unseen/.}) / 1000))"`, colour, health.Outbox.Seq)), "|")
		l.cutPower()
		stored = append(stored, parse[[]api.Event](t, answer)...)
		t.Logf("cut %d came at most %s ms after event %d was stored", cut+1, delay, stored[len(stored)-1].Seq)
		l.guest = l.powerOn(t)
	}
	return stored
}

func (l *life) delivers(stored []api.Event) {
	kept := l.events()
	until(l.t, "the events", func() bool { return strings.Contains(l.subscriber.Stdout.String(), kept[len(kept)-1].ID) })
	for _, event := range stored {
		assert.Contains(l.t, l.subscriber.Stdout.String(), event.ID, "event %d", event.Seq)
	}
	for i, event := range kept {
		assert.Equal(l.t, []any{kept[0].Epoch, uint64(i + 1)}, []any{event.Epoch, event.Seq})
	}
	assert.NotContains(l.t, strings.Join(l.health().Problems, " "), "outbox")
}

func (g *guest) isSandboxed() {
	pid := g.property("MainPID")
	assert.Equal(g.t, "edged", g.run("ps -o user= "+pid))
	assert.Regexp(g.t, `(?s)CapBnd:\s+0+\n.*NoNewPrivs:\s+1\nSeccomp:\s+2`, g.run("cat /proc/"+pid+"/status"))
	assert.Regexp(g.t, "^ro,", g.run("findmnt -no OPTIONS --task "+pid+" / | tail -1"))
	assert.Equal(g.t, "root:edged 640", g.run("stat -c '%U:%G %a' /etc/edged/edged.env"))
	g.t.Log(g.run("systemd-analyze security --offline=true --threshold=30 /usr/lib/systemd/system/edged.service >/tmp/security; tail -1 /tmp/security"))
}

func (l *life) reloads() {
	pid := l.property("MainPID")
	l.run("cp -a /etc/edged/photos/red.png /srv/view.png; echo '- {name: more, camera: main, box: [0, 0, 0.5, 1]}' >>/var/lib/edged/zones.yaml; systemctl reload edged")
	l.awaitPayload("main/more/label", "red")

	output, ok := l.try("echo '- {name: bad, camera: main, box: [0, 0, 7, 1]}' >>/var/lib/edged/zones.yaml; systemctl reload edged")
	assert.False(l.t, ok)
	assert.Contains(l.t, output, "failed")
	l.await("journalctl -qb -u edged -p err | grep -q 'old zones.*line 4'")
	l.run("cp -a /etc/edged/photos/green.png /srv/view.png")
	l.awaitPayload("main/more/label", "green")
	assert.Equal(l.t, pid, l.property("MainPID"))
	l.run("sed -i /bad/d /var/lib/edged/zones.yaml; systemctl reload edged")
	assert.Contains(l.t, l.run("journalctl -qb -u edged -p info..info"), "level=INFO")
}

func (g *guest) isRestartedWhenStuck() {
	assert.Equal(g.t, "0", g.property("NRestarts"))
	pid := g.property("MainPID")
	g.run("kill -STOP " + pid)
	g.await(`[ "$(systemctl show edged --value -p NRestarts)" = 1 ]`)
	g.awaitReady()
	assert.NotEqual(g.t, pid, g.property("MainPID"))
	g.run("journalctl -qb -u edged | grep 'Watchdog timeout'")
}

func (l *life) worksAfterTheWatchdog() {
	l.isRestartedWhenStuck()
	l.run("cp -a /etc/edged/photos/red.png /srv/view.png")
	l.awaitPayload("main/view/label", "red")
}

func (l *life) staysDownOnWrongSettings() {
	_, ok := l.try("echo EDGED_FSP=1 >/boot/firmware/edged.env; systemctl restart edged")
	assert.False(l.t, ok)
	// A unit that is to be restarted is never in this state.
	assert.Equal(l.t, []string{"failed", "2"}, []string{l.property("SubState"), l.property("ExecMainStatus")})
	l.run("rm /boot/firmware/edged.env; systemctl start edged")
	assert.Regexp(l.t, "/boot/firmware/edged.env, line 1.*EDGED_FPS", l.run("journalctl -qb -u edged -p err"))
}

func (l *life) followsACamera() {
	// vivid shows colour bars, of which the fourth is green and the sixth red.
	l.run(`echo EDGED_CAMERA_USB_SOURCE=/dev/v4l/by-path/platform-vivid.0-video-index0 >>/etc/edged/edged.env
		echo '- {name: fourth, camera: usb, box: [0.4, 0.7, 0.07, 0.2]}
- {name: sixth, camera: usb, box: [0.65, 0.7, 0.07, 0.2]}' >>/var/lib/edged/zones.yaml
		systemctl restart edged`)
	l.awaitPayload("usb/status", "offline")
	pid := l.property("MainPID")
	for _, plugIn := range []string{"modprobe vivid node_types=1", "echo vivid.0 >/sys/bus/platform/drivers/vivid/bind"} {
		l.run(plugIn)
		l.awaitPayload("usb/fourth/label", "green")
		l.awaitPayload("usb/sixth/label", "red")
		l.run("echo vivid.0 >/sys/bus/platform/drivers/vivid/unbind")
		l.awaitPayload("usb/status", "offline")
		l.awaitPayload("usb/sixth/label", "unavailable")
	}
	assert.Equal(l.t, pid, l.property("MainPID"))
}

func (l *life) upgrades() {
	const kept = "cd /var/lib/edged; sha256sum /etc/edged/edged.env zones.yaml examples/main/view/red/*; stat -c '%U:%G %a' /etc/edged/edged.env zones.yaml"
	l.run("install -D -o edged -t /var/lib/edged/examples/main/view/red /etc/edged/photos/red.png")
	files, events, pid := l.run(kept), l.events(), l.property("MainPID")
	l.run("dpkg --install /srv/upgrade.deb")
	l.awaitReady()
	assert.Equal(l.t, "2", l.run("dpkg-query -Wf '${Version}' edged"))
	assert.NotEqual(l.t, pid, l.property("MainPID"))
	assert.Equal(l.t, files, l.run(kept))
	assert.Equal(l.t, events, l.events()[:len(events)])
}

// differsFromItsClone also changes the clone's settings as a PC would, and in the end purges it.
func (l *life) differsFromItsClone() {
	epoch := l.health().Outbox.Epoch
	l.powerOff()
	clone := l.board
	clone.card, clone.mac = filepath.Join(l.t.TempDir(), "clone.img"), "52:54:00:00:00:02"
	testkit.Run(l.t, nil, "cp", l.card, clone.card)
	fromNotepad := testkit.Write(l.t, "edged.env", []byte("\ufeffEDGED_TOPIC_PREFIX=edged/yard\r\nEDGED_LISTEN_PASSWORD=hunter2\r\n"))
	testkit.Run(l.t, nil, "mcopy", "-i", images.Boot(clone.card), fromNotepad, "::")
	g := clone.powerOn(l.t)
	g.awaitReady()
	label := regexp.MustCompile(`edged/yard/(\w+)/main/view/label (red|green)`)
	until(l.t, "the clone's label", func() bool { return label.MatchString(l.subscriber.Stdout.String()) })
	assert.NotContains(l.t, l.topics, label.FindStringSubmatch(l.subscriber.Stdout.String())[1])
	assert.NotEqual(l.t, epoch, parse[api.Health](l.t, g.run("edged status --json 2>/dev/null")).Outbox.Epoch)
	warnings := g.run("journalctl -qb -u edged -p warning")
	assert.Regexp(l.t, "(?s)can read these passwords.*EDGED_LISTEN_PASSWORD.*is a clone", warnings)
	assert.NotContains(l.t, warnings, "hunter2")

	g.run("dpkg --purge edged")
	assert.Empty(l.t, g.run("pgrep -u edged || true; find /etc /usr /var -xdev -name '*edged*' -not -name zz-edged.conf"))
}
