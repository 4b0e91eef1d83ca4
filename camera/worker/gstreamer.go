package worker

// #cgo pkg-config: gstreamer-app-1.0 gstreamer-video-1.0
// #include <stdlib.h>
// #include "gstreamer.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"strings"
	"sync"
	"time"
	"unsafe"

	"gocv.io/x/gocv"

	"edged/camera/worker/ffmpeg"
)

// noStamp is GST_CLOCK_TIME_NONE, which cgo takes for a negative number under clang.
const noStamp = ^C.GstClockTime(0)

var startGStreamer = sync.OnceFunc(func() { C.gst_init(nil, nil) })

// pipeline reads from GStreamer directly. OpenCV's backend for it hides timestamps and errors, and needs
// every frame converted, wanted or not.
type pipeline struct {
	element  *C.GstElement
	sink     *C.GstAppSink
	transit  time.Duration
	timeline timeline
}

func openPipeline(l launch) (source, error) {
	startGStreamer()
	description := C.CString(l.description)
	defer C.free(unsafe.Pointer(description))
	var element *C.GstElement
	var sink *C.GstAppSink
	if err := gstError(C.edged_gst_parse(description, &element, &sink)); err != nil {
		return nil, err
	}
	p := &pipeline{element: element, sink: sink, transit: l.transit}
	for _, property := range l.properties {
		if !p.set(property) && !property.optional {
			return nil, fmt.Errorf("this release of %s has no %s", strings.Fields(l.description)[0], property.name)
		}
	}
	if C.gst_element_set_state(element, C.GST_STATE_PLAYING) == C.GST_STATE_CHANGE_FAILURE {
		return nil, cmp.Or(gstError(C.edged_gst_error(element)), errors.New("the pipeline does not start"))
	}
	return p, nil
}

func (p *pipeline) set(property property) bool {
	name, value := C.CString(property.name), C.CString(property.value)
	defer C.free(unsafe.Pointer(name))
	defer C.free(unsafe.Pointer(value))
	return C.edged_gst_set(p.element, name, value) != 0
}

func (p *pipeline) next(wanted bool) (frame, error) {
	sample, err := p.pull()
	if err != nil {
		return frame{}, err
	}
	defer C.gst_sample_unref(sample)
	f := frame{captured: time.Now().Add(-time.Duration(C.edged_gst_latency(p.element))), transit: p.transit}
	if stamp := C.gst_sample_get_buffer(sample).pts; stamp != noStamp {
		f = p.timeline.mark(f, time.Duration(stamp), f.captured)
	}
	if wanted && f.missed == nil {
		f.pixels, err = pixelsOf(sample)
	}
	return f, err
}

func (p *pipeline) pull() (*C.GstSample, error) {
	const errorCheck = 200 * time.Millisecond
	for {
		sample := C.gst_app_sink_try_pull_sample(p.sink, C.GstClockTime(errorCheck))
		// Each call empties the bus, which would otherwise grow.
		if err := gstError(C.edged_gst_error(p.element)); err != nil {
			if sample != nil {
				C.gst_sample_unref(sample)
			}
			return nil, err
		}
		if sample != nil {
			return sample, nil
		}
		if C.gst_app_sink_is_eos(p.sink) != 0 {
			return nil, errors.New("the pipeline ended")
		}
	}
}

func pixelsOf(sample *C.GstSample) (*picture, error) {
	errNotRaw := errors.New("the pipeline must end in raw video in main memory: add a decoder, or nvvidconv")
	var info C.GstVideoInfo
	if C.gst_video_info_from_caps(&info, C.gst_sample_get_caps(sample)) == 0 || info.finfo.format == C.GST_VIDEO_FORMAT_ENCODED {
		return nil, errNotRaw
	}
	p, size := &picture{}, image.Pt(int(info.width), int(info.height))
	format, kind, sizes := C.GstVideoFormat(C.GST_VIDEO_FORMAT_BGRx), gocv.MatTypeCV8UC4, []image.Point{size}
	if info.finfo.flags&C.GST_VIDEO_FORMAT_FLAG_YUV != 0 {
		half := size.Add(image.Pt(1, 1)).Div(2)
		format, kind, sizes = C.GST_VIDEO_FORMAT_I420, gocv.MatTypeCV8U, append(sizes, half, half)
		p.colours = ffmpeg.Colours(int(C.gst_video_color_matrix_to_iso(info.colorimetry.matrix)), info.colorimetry._range == C.GST_VIDEO_COLOR_RANGE_0_255)
	}
	var planes [3]unsafe.Pointer
	var strides [3]C.int
	for i, size := range sizes {
		// The converter writes whole groups of pixels, and pairs of rows.
		padded := gocv.NewMatWithSize(size.Y+1, (size.X+7)&^7, kind)
		planes[i], strides[i] = unsafe.Pointer(&padded.DataPtrUint8()[0]), C.int(padded.Step())
		p.planes = append(p.planes, padded.Region(image.Rectangle{Max: size}))
		padded.Close()
	}
	if C.edged_gst_convert(sample, &info, format, &planes[0], &strides[0]) == 0 {
		p.close()
		return nil, errNotRaw
	}
	return p, nil
}

// close leaves the elements running. Stopping them can hang, which would keep the cause of a failure from
// edged, and a worker whose live source has failed is killed anyway.
func (*pipeline) close() {}

func hasElement(name string) bool {
	startGStreamer()
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	factory := C.gst_element_factory_find(text)
	if factory != nil {
		C.gst_object_unref(C.gpointer(factory))
	}
	return factory != nil
}

// deviceName is empty if the provider has no such device.
func deviceName(provider string, index int) string {
	startGStreamer()
	text := C.CString(provider)
	defer C.free(unsafe.Pointer(text))
	return takeString(C.edged_gst_device(text, C.uint(index)))
}

func takeString(text *C.char) string {
	defer C.g_free(C.gpointer(text))
	return C.GoString(text)
}

// gstError takes over a message, which may be nil.
func gstError(message *C.char) error {
	if message == nil {
		return nil
	}
	return errors.New(strings.Join(strings.Fields(takeString(message)), " "))
}
