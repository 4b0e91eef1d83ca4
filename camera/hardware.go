package camera

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"edged/camera/wire"
)

const (
	// When the hardware decoder goes silent, its timeout and FFmpeg's together stay under the 10 s in which an outage must show.
	hardwareTimeout = 3 * time.Second
	fallbackTimeout = 5 * time.Second
	// hardwareRest is how long the decoder is left alone after it has failed in use.
	hardwareRest = 10 * time.Minute

	jetsonPlugins = "/usr/lib/aarch64-linux-gnu/gstreamer-1.0"
)

// hasHardwareDecoder looks for a Jetson's GStreamer plugin, which spares other devices a worker that would fail.
func (s Source) hasHardwareDecoder() bool {
	_, err := os.Stat(filepath.Join(cmp.Or(s.plugins, jetsonPlugins), "libgstnvvideo4linux2.so"))
	return err == nil && strings.HasPrefix(s.location, "rtsp")
}

// relayWithHardware relays from FFmpeg's worker until one with the hardware decoder has a frame too, and goes
// back if that fails. So a decoder that is broken or hangs costs no outage.
func (w Worker) relayWithHardware(ctx context.Context, r *relay, source wire.Source, software *opening) error {
	defer func() { software.close() }()
	accelerated := source
	accelerated.Hardware = software.first.Codec
	for delay := time.Duration(0); ; delay = hardwareRest {
		hardware := w.begin(ctx, accelerated, r.plan, delay, openTimeout)
		if err := r.run(software, frameTimeout, func() bool { return r.isReady(hardware) }); err != nil {
			hardware.close()
			return err
		}
		software.close()
		hardware.overlaps = true
		failure := r.run(hardware, hardwareTimeout, nil)
		hardware.close()
		software = w.begin(ctx, source, r.plan, 0, fallbackTimeout)
		software.overlaps = true
		if <-software.done; software.err != nil {
			return software.err
		}
		r.notice = fallbackNotice(failure)
	}
}

// isReady reports whether the hardware decoder has a frame. If it has failed, that is told once.
func (r *relay) isReady(hardware *opening) bool {
	if !hardware.isDone() {
		return false
	}
	if hardware.err != nil && hardware.process != nil {
		r.notice = fallbackNotice(hardware.err)
		hardware.close()
	}
	return hardware.err == nil
}

func fallbackNotice(failure error) string {
	return "the hardware decoder failed, so the CPU decodes: " + failure.Error()
}
