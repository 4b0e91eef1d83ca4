// The parts of GStreamer's API that are macros, which cgo cannot call.

#include "gstreamer.h"

static char *take_message(GError *error) {
  char *message = g_strdup(error->message);
  g_error_free(error);
  return message;
}

static int compare_to_appsink(const void *element, const void *unused) { return !GST_IS_APP_SINK(g_value_get_object(element)); }

static GstPadProbeReturn await_key_frame(GstPad *pad, GstPadProbeInfo *info, void *unused) {
  return GST_BUFFER_FLAG_IS_SET(GST_PAD_PROBE_INFO_BUFFER(info), GST_BUFFER_FLAG_DELTA_UNIT) ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_REMOVE;
}

// Frames before a stream's first key frame decode to grey.
static void start_at_key_frame(GstElement *pipeline) {
  GstElement *parser = gst_bin_get_by_name(GST_BIN(pipeline), "from_key_frame");
  if (!parser) return;
  GstPad *pad = gst_element_get_static_pad(parser, "src");
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, await_key_frame, NULL, NULL);
  gst_object_unref(pad);
  gst_object_unref(parser);
}

char *edged_gst_parse(const char *description, GstElement **pipeline, GstAppSink **sink) {
  GError *error = NULL;
  *pipeline = gst_parse_launch_full(description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, &error);
  if (error) return take_message(error);
  GValue found = G_VALUE_INIT;
  if (GST_IS_BIN(*pipeline)) {
    GstIterator *elements = gst_bin_iterate_recurse(GST_BIN(*pipeline));
    gst_iterator_find_custom(elements, compare_to_appsink, &found, NULL);
    gst_iterator_free(elements);
  }
  if (!G_IS_VALUE(&found)) {
    gst_clear_object(pipeline);
    return g_strdup("the pipeline needs a source and an appsink");
  }
  *sink = g_value_get_object(&found);  // The pipeline keeps it alive.
  g_value_unset(&found);
  start_at_key_frame(*pipeline);

  GstCaps *caps = gst_app_sink_get_caps(*sink);
  if (!caps) caps = gst_caps_new_empty_simple("video/x-raw");
  g_object_set(*sink, "caps", caps, "max-buffers", 1, "drop", TRUE, "enable-last-sample", FALSE, NULL);
  gst_caps_unref(caps);
  return NULL;
}

gboolean edged_gst_set(GstElement *pipeline, const char *property, const char *value) {
  GstElement *source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
  gboolean has = g_object_class_find_property(G_OBJECT_GET_CLASS(source), property) != NULL;
  if (has) gst_util_set_object_arg(G_OBJECT(source), property, value);
  gst_object_unref(source);
  return has;
}

char *edged_gst_error(GstElement *pipeline) {
  GstMessage *message = gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_MESSAGE_ERROR);
  if (!message) return NULL;
  GError *error;
  char *detail;
  gst_message_parse_error(message, &error, &detail);
  // The detail's first line is a place in GStreamer's code, and the rest is the cause.
  const char *cause = detail ? strchr(detail, '\n') : NULL;
  char *text = g_strdup_printf("%s: %s %s", GST_MESSAGE_SRC_NAME(message), error->message, cause ? cause : "");
  g_free(detail);
  g_error_free(error);
  gst_message_unref(message);
  return text;
}

GstClockTime edged_gst_latency(GstElement *pipeline) {
  GstQuery *query = gst_query_new_latency();
  GstClockTime least = 0;
  if (gst_element_query(pipeline, query)) gst_query_parse_latency(query, NULL, &least, NULL);
  gst_query_unref(query);
  return least;
}

gboolean edged_gst_convert(GstSample *sample, GstVideoInfo *info, GstVideoFormat format, void *planes[3], int strides[3]) {
  GstVideoFrame from, to = {.data = {planes[0], planes[1], planes[2]}};
  gst_video_info_set_format(&to.info, format, info->width, info->height);
  memcpy(to.info.stride, strides, 3 * sizeof *strides);
  // Planes keep their values: only their order changes.
  if (GST_VIDEO_INFO_IS_YUV(&to.info)) {
    to.info.colorimetry = info->colorimetry;
    to.info.chroma_site = info->chroma_site;
  }
  // The converter refuses to change these.
  to.info.fps_n = info->fps_n;
  to.info.fps_d = info->fps_d;
  to.info.interlace_mode = info->interlace_mode;
  if (!gst_video_frame_map(&from, info, gst_sample_get_buffer(sample), GST_MAP_READ)) return FALSE;
  GstVideoConverter *converter = gst_video_converter_new(info, &to.info, NULL);
  if (converter) {
    gst_video_converter_frame(converter, &from, &to);
    gst_video_converter_free(converter);
  }
  gst_video_frame_unmap(&from);
  return converter != NULL;
}

char *edged_gst_device(const char *provider_name, unsigned n) {
  GstDeviceProvider *provider = gst_device_provider_factory_get_by_name(provider_name);
  if (!provider) return NULL;
  GList *devices = gst_device_provider_get_devices(provider);
  GstDevice *device = g_list_nth_data(devices, n);
  char *name = device ? gst_device_get_display_name(device) : NULL;
  g_list_free_full(devices, gst_object_unref);
  gst_object_unref(provider);
  return name;
}
