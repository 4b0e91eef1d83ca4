package testkit

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

var portsTried atomic.Int32

// FreeAddress returns a loopback address on which nothing listens. Its port is below those that the kernel
// gives to outgoing connections, and is not handed out twice, so it stays free while its server is down.
func FreeAddress(t testing.TB) string {
	t.Helper()
	const first, count = 10_000, 20_000
	for range count {
		address := fmt.Sprint("127.0.0.1:", first+(os.Getpid()*499+int(portsTried.Add(1)))%count)
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address); err == nil {
			require.NoError(t, listener.Close())
			return address
		}
	}
	require.FailNow(t, "no port is free")
	return ""
}

// Port returns an address's port.
func Port(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// AwaitListener waits until something listens on the address.
func AwaitListener(t testing.TB, address string) {
	t.Helper()
	Until(t, "a listener on "+address, func() bool {
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && connection.Close() == nil
	})
}

// Mosquitto starts a broker. If login has a user name and a password, it admits only those.
func Mosquitto(t testing.TB, address string, login ...string) *Process {
	t.Helper()
	settings := fmt.Sprintf("allow_anonymous %t\n", login == nil)
	if login != nil {
		passwords := filepath.Join(t.TempDir(), "passwords")
		Run(t, nil, "mosquitto_passwd", append([]string{"-c", "-b", passwords}, login...)...)
		settings += "password_file " + passwords + "\n"
	}
	return MosquittoWith(t, address, settings)
}

// MosquittoWith starts a broker with further settings, which begin with those of its listener.
func MosquittoWith(t testing.TB, address, settings string) *Process {
	t.Helper()
	settings = fmt.Sprintf("user root\nlistener %s 127.0.0.1\n%s", Port(address), settings)
	p := Start(t, nil, "mosquitto", "-c", Write(t, "mosquitto.conf", []byte(settings)))
	AwaitListener(t, address)
	return p
}

// Subscriber is mosquitto_sub.
type Subscriber struct{ *Process }

// Subscribe listens to a topic filter. options go to mosquitto_sub.
func Subscribe(t testing.TB, address, filter string, options ...string) Subscriber {
	t.Helper()
	AwaitListener(t, address)
	arguments := []string{"-h", "127.0.0.1", "-p", Port(address), "-t", filter, "-q", "1", "-v"}
	return Subscriber{Start(t, nil, "mosquitto_sub", append(arguments, options...)...)}
}

// Payloads returns what has arrived on a topic so far.
func (s Subscriber) Payloads(topic string) (payloads []string) {
	for _, line := range s.Stdout.Lines() {
		if payload, found := strings.CutPrefix(line, topic+" "); found {
			payloads = append(payloads, payload)
		}
	}
	return payloads
}

// Await waits until a topic's newest payload is the given one.
func (s Subscriber) Await(topic, payload string) {
	s.t.Helper()
	Until(s.t, topic+" "+payload, func() bool {
		payloads := s.Payloads(topic)
		return len(payloads) > 0 && payloads[len(payloads)-1] == payload
	})
}

// RTSPServer starts mediamtx. Anyone may publish to it. Reading takes the login, if there is one.
func RTSPServer(t testing.TB, address string, login ...string) *Process {
	t.Helper()
	program, err := exec.LookPath(Path(t, "build/tools/bin/mediamtx"))
	need(t, err)
	login = append(login, "any", "")
	settings := fmt.Sprintf(`{rtspAddress: %q, rtspTransports: [tcp], rtmp: false, hls: false, webrtc: false, srt: false,
		paths: {all_others: {}}, authInternalUsers: [
		{user: any, permissions: [{action: publish}]}, {user: %q, pass: %q, permissions: [{action: read}]}]}`, address, login[0], login[1])
	p := Start(t, nil, program, Write(t, "mediamtx.yml", []byte(strings.ReplaceAll(settings, "\t", " "))))
	AwaitListener(t, address)
	return p
}

// Stream sends a photo to an RTSP server's path /camera, as H.264 video unless FFmpeg's options say otherwise.
func Stream(t testing.TB, server *Process, address, photo string, options ...string) *Process {
	t.Helper()
	const announcement = "is available"
	before := strings.Count(server.Stdout.String(), announcement)
	p := Start(t, nil, "ffmpeg", slices.Concat(
		[]string{"-v", "error", "-re", "-loop", "1", "-framerate", "10", "-i", photo, "-vf", "scale=640:480"},
		[]string{"-c:v", "libx264", "-preset", "ultrafast", "-g", "10", "-pix_fmt", "yuv420p"}, options,
		[]string{"-f", "rtsp", "-rtsp_transport", "tcp", "rtsp://" + address + "/camera"})...)
	Until(t, "the stream", func() bool { return strings.Count(server.Stdout.String(), announcement) > before })
	return p
}

// FFmpeg makes a file of the given name, and returns its path.
func FFmpeg(t testing.TB, name string, arguments ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Run(t, nil, "ffmpeg", slices.Concat([]string{"-v", "error"}, arguments, []string{path})...)
	return path
}
