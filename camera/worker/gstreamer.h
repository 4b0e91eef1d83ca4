#include <gst/app/gstappsink.h>
#include <gst/video/video.h>

// Strings that these functions return are the caller's, to g_free.

// edged_gst_parse returns a pipeline and its appsink, or else a message. An element named from_key_frame passes nothing before one.
char *edged_gst_parse(const char *description, GstElement **pipeline, GstAppSink **sink);
// edged_gst_set sets a property of the element named "source", and reports whether that has it.
gboolean edged_gst_set(GstElement *pipeline, const char *property, const char *value);
// edged_gst_error empties the pipeline's bus, and returns the first error on it, if any.
char *edged_gst_error(GstElement *pipeline);
// edged_gst_latency is how long the pipeline's elements say that they hold a frame, in nanoseconds.
GstClockTime edged_gst_latency(GstElement *pipeline);
// edged_gst_convert writes the sample, at its own size, into the planes that the format has.
gboolean edged_gst_convert(GstSample *sample, GstVideoInfo *info, GstVideoFormat format, void *planes[3], int strides[3]);
// edged_gst_device returns the name of a provider's nth device, if it has so many.
char *edged_gst_device(const char *provider, unsigned n);
