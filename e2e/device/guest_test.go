//go:build device

// Package device boots flashed images in QEMU, and installs the package in clean roots. `make test-device` runs it, as root.
package device

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
	"edged/internal/testkit/images"
)

const (
	// patience allows for an emulated processor on a busy computer.
	patience = 30 * time.Minute
	// brokerInGuest is all that a guest can reach.
	brokerInGuest = "10.0.2.100"
)

// board is an emulated computer with a card.
type board struct {
	architecture string
	layout       images.Layout
	card, mac    string
	// broker is on this computer's loopback.
	broker string
}

// guest is a board that runs, with a root shell in it.
type guest struct {
	t       *testing.T
	qemu    *testkit.Process
	shell   net.Conn
	answers *bufio.Reader
}

func (b board) powerOn(t *testing.T) *guest {
	t.Helper()
	system, control := testkit.Path(t, "build/device", b.architecture), filepath.Join(t.TempDir(), "s")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: control})
	require.NoError(t, err)
	defer listener.Close()
	command, console := "qemu-system-x86_64 -machine q35 -cpu Nehalem", "ttyS0"
	if b.architecture == "arm64" {
		// A Raspberry Pi 4's processor. Its clock counts instructions, so that a busy host does not run edged's deadlines out.
		command, console = "qemu-system-aarch64 -machine virt -cpu cortex-a72 -icount shift=1", "ttyAMA0"
	}
	arguments := append(strings.Fields(command+" -m 1024 -nodefaults -display none -serial stdio -no-reboot -device virtio-rng-pci -device virtio-serial-pci"),
		"-kernel", system+"/vmlinuz", "-initrd", system+"/initrd",
		"-append", fmt.Sprintf("rootdev=/dev/vda%d rw console=%s quiet panic=-1 mitigations=off cryptomgr.notests", b.layout.Root, console),
		"-drive", "if=virtio,format=raw,cache=unsafe,file="+b.card, // Only the guest loses power, not this computer.
		"-chardev", "socket,id=control,path="+control, "-device", "virtserialport,chardev=control,name=control",
		"-netdev", fmt.Sprintf("user,id=net,restrict=on,guestfwd=tcp:%s:1883-cmd:socat - TCP:%s", brokerInGuest, b.broker),
		"-device", "virtio-net-pci,netdev=net,romfile=,mac="+b.mac)
	g := &guest{t: t, qemu: testkit.Start(t, nil, arguments[0], arguments[1:]...)}
	require.NoError(t, listener.SetDeadline(time.Now().Add(testkit.Patience)))
	g.shell, err = listener.Accept()
	require.NoError(t, err)
	g.answers = bufio.NewReader(g.shell)
	t.Cleanup(func() {
		if g.shell.Close() == nil && t.Failed() {
			t.Logf("console:\n%s", &g.qemu.Stdout)
		}
	})
	return g
}

// cutPower loses all that the guest has not written to its card.
func (g *guest) cutPower() {
	g.qemu.Stop(syscall.SIGKILL)
	g.shell.Close()
}

func (g *guest) powerOff() {
	g.run("sync")
	g.cutPower()
}

// in returns the guest for a subtest.
func (g guest) in(t *testing.T) *guest { //nolint:thelper // It reports nothing.
	g.t = t
	return &g
}

// try runs a bash script, which stops at its first failure.
func (g *guest) try(script string) (output string, ok bool) {
	g.t.Helper()
	const end = "\x01"
	require.NoError(g.t, g.shell.SetDeadline(time.Now().Add(patience)))
	_, err := fmt.Fprintf(g.shell, "bash -ec '%s' </dev/null; printf '%%s\\001' \" $?\"\n", strings.ReplaceAll(script, "'", `'\''`))
	require.NoError(g.t, err)
	output, err = g.answers.ReadString(end[0])
	require.NoError(g.t, err, output)
	space := strings.LastIndex(output, " ")
	return strings.TrimSpace(output[:space]), output[space:] == " 0"+end
}

func (g *guest) run(script string) string {
	g.t.Helper()
	output, ok := g.try(script)
	if !ok {
		journal, _ := g.try("journalctl --no-pager -b -n 60 -u 'edged*'")
		require.FailNow(g.t, "failed in the guest", "%s\n%s\n%s", script, output, journal)
	}
	return output
}

// await waits for a shell condition, unless edged or its installation fails first.
func (g *guest) await(condition string) {
	g.t.Helper()
	g.run(fmt.Sprintf(`until %s; do if systemctl is-failed -q edged edged-install || ((SECONDS > %d)); then exit 1; fi; sleep 1; done`,
		condition, int((patience - time.Minute).Seconds())))
}

func (g *guest) awaitReady() {
	g.t.Helper()
	g.await("systemctl is-active -q edged")
}

func (g *guest) property(name string) string { return g.run("systemctl show edged --value -p " + name) }

// awaitPayload waits until a topic's newest payload is the given one.
func awaitPayload(t *testing.T, s testkit.Subscriber, topic, payload string) {
	t.Helper()
	until(t, topic+" "+payload, func() bool {
		payloads := s.Payloads(topic)
		return len(payloads) > 0 && payloads[len(payloads)-1] == payload
	})
}

func until(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for end := time.Now().Add(patience / 6); !condition(); time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(end), "gave up waiting for %s", what)
	}
}

func root(t *testing.T, name string) string {
	t.Helper()
	require.FileExists(t, testkit.Path(t, "build/device", name, "vmlinuz"), "run `make test-device`")
	return testkit.Path(t, "build/device", name, "root")
}

// makeDeb builds for this system if the target is empty.
func makeDeb(t *testing.T, target, version string) string {
	t.Helper()
	lines := testkit.Run(t, nil, "make", "-sC", testkit.Path(t), "-o", "model", "deb", "TARGET="+target, "VERSION="+version).Stdout.Lines()
	built := testkit.Path(t, lines[len(lines)-1])
	content := testkit.Read(t, built)
	require.NoError(t, os.Remove(built))
	t.Logf("%s has %.1f MB", filepath.Base(built), float64(len(content))/1e6)
	require.Less(t, len(content), 40_000_000)
	deb := testkit.Write(t, filepath.Base(built), content)
	require.NotContains(t, testkit.Run(t, nil, "dpkg-deb", "--field", deb, "Depends").Stdout.String(), "highgui", "unused modules bring Qt")
	return deb
}

func edged(t *testing.T) string { t.Helper(); return testkit.Path(t, "bin/edged") }

// flash returns a board whose card is a flashed copy of the image.
func flash(t *testing.T, architecture string, layout images.Layout, image, deb, settings string, options ...string) board {
	t.Helper()
	b := board{architecture, layout, filepath.Join(t.TempDir(), "card.img"), "52:54:00:00:00:01", testkit.FreeAddress(t)}
	envFile := testkit.Write(t, "edged.env", []byte("EDGED_BROKER="+brokerInGuest+"\n"+settings))
	t.Log(&testkit.Run(t, nil, edged(t), append([]string{"flash", image, "-o", b.card, "--package", deb, "--env-file", envFile}, options...)...).Stderr)
	return b
}
