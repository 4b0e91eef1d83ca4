// A GStreamer plugin with the elements of a Jetson, or with -DPI those of a Raspberry Pi. Each is a bin of
// ordinary elements, which the variable of its name describes. It has the real element's properties, and
// appends those that are set to the file $PROPERTIES.

#include <gst/base/gstbasetransform.h>
#include <stdio.h>

#define PACKAGE "boards"

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *property) {
  FILE *file = fopen(g_getenv("PROPERTIES"), "a");
  fprintf(file, "%s=%s\n", property->name, g_value_get_string(value));
  fclose(file);
}

static void init_class(void *class, void *properties) {
  G_OBJECT_CLASS(class)->set_property = set_property;
  gst_element_class_set_static_metadata(class, "stand-in", "Generic", "stand-in", "edged");
  char **names = g_strsplit(properties, " ", 0);
  for (int i = 0; names[i]; i++) g_object_class_install_property(class, i + 1, g_param_spec_string(names[i], NULL, NULL, NULL, G_PARAM_WRITABLE));
}

static void init_element(GTypeInstance *instance, void *class) {
  GstElement *inner = gst_parse_bin_from_description(g_getenv(G_OBJECT_CLASS_NAME(class)), TRUE, NULL);
  gst_bin_add(GST_BIN(instance), inner);
  for (GList *pad = inner->pads; pad; pad = pad->next) gst_element_add_pad(GST_ELEMENT(instance), gst_ghost_pad_new(GST_PAD_NAME(pad->data), pad->data));
}

static void add(GstPlugin *plugin, const char *name, const char *properties) {
  GTypeInfo info = {.class_size = sizeof(GstBinClass), .class_init = init_class, .class_data = properties, .instance_size = sizeof(GstBin), .instance_init = init_element};
  gst_element_register(plugin, name, GST_RANK_NONE, g_type_register_static(GST_TYPE_BIN, name, &info, 0));
}

// The element nvmm moves caps into and out of a Jetson's kind of memory, and leaves the pixels where they are.
static GstCaps *swap_memory(GstBaseTransform *self, GstPadDirection direction, GstCaps *caps, GstCaps *filter) {
  GstCaps *other = gst_caps_copy(caps);
  for (guint i = 0; i < gst_caps_get_size(other); i++) {
    gboolean nvmm = gst_caps_features_contains(gst_caps_get_features(other, i), "memory:NVMM");
    gst_caps_set_features(other, i, nvmm ? NULL : gst_caps_features_new("memory:NVMM", NULL));
  }
  return filter ? gst_caps_intersect(filter, other) : other;
}

static GstFlowReturn pass(GstBaseTransform *self, GstBuffer *buffer) { return GST_FLOW_OK; }

static void init_nvmm(void *class, void *unused) {
  GST_BASE_TRANSFORM_CLASS(class)->transform_caps = swap_memory;
  GST_BASE_TRANSFORM_CLASS(class)->transform_ip = pass;
  GstCaps *caps = gst_caps_from_string("video/x-raw; video/x-raw(memory:NVMM)");
  gst_element_class_add_pad_template(class, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps));
  gst_element_class_add_pad_template(class, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));
  gst_element_class_set_static_metadata(class, "stand-in", "Generic", "stand-in", "edged");
}

static GList *probe(GstDeviceProvider *provider) {
  GType device = g_type_register_static_simple(GST_TYPE_DEVICE, "camera", sizeof(GstDeviceClass), NULL, sizeof(GstDevice), NULL, 0);
  GList *devices = g_list_append(NULL, g_object_new(device, "display-name", "/base/i2c@88000/imx708@1a", NULL));
  return g_list_append(devices, g_object_new(device, "display-name", "/base/i2c@80000/imx219@10", NULL));
}

static void init_provider(void *class, void *unused) {
  GST_DEVICE_PROVIDER_CLASS(class)->probe = probe;
  gst_device_provider_class_set_static_metadata(class, "stand-in", "Source/Video", "stand-in", "edged");
}

static gboolean init(GstPlugin *plugin) {
#ifdef PI
  add(plugin, "libcamerasrc", "camera-name exposure-time exposure-time-mode analogue-gain af-mode");
  gst_device_provider_register(plugin, "libcameraprovider", GST_RANK_PRIMARY,
    g_type_register_static_simple(GST_TYPE_DEVICE_PROVIDER, "provider", sizeof(GstDeviceProviderClass), init_provider, sizeof(GstDeviceProvider), NULL, 0));
#else
  add(plugin, "nvarguscamerasrc", "sensor-id exposuretimerange gainrange ispdigitalgainrange");
  add(plugin, "nvvidconv", "");
  add(plugin, "nvv4l2decoder", "");
  gst_element_register(plugin, "nvmm", GST_RANK_NONE,
    g_type_register_static_simple(GST_TYPE_BASE_TRANSFORM, "nvmm", sizeof(GstBaseTransformClass), init_nvmm, sizeof(GstBaseTransform), NULL, 0));
#endif
  return TRUE;
}

// GStreamer wants the file to be named after the plugin.
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, nvvideo4linux2, "stand-ins", init, "1", "LGPL", PACKAGE, "edged")
