// With clang, cgo takes a constant that is cast to an unsigned typedef for a signed one. This is the same value, uncast.
#include_next <gst/gstclock.h>
#undef GST_CLOCK_TIME_NONE
#define GST_CLOCK_TIME_NONE 0xffffffffffffffffUL
