#include <stdbool.h>
#include <stdint.h>

// packet_time is in nanoseconds: by the stream's clock, and by CLOCK_MONOTONIC when it was read.
typedef struct {
  bool stamped;
  int64_t stamp, read;
} packet_time;

typedef struct {
  // Of the newest frame.
  int width, height;
  bool damaged;
  packet_time frame;

  bool had_key_frame;
  // Of the newest packet, whose frame the decoder may still hold.
  packet_time packet;
  // The demuxer's name, and whether it has failed or ended.
  const char *format;
  bool ended;
  // The number of reads that found nothing queued, and slept.
  int waits;
  // While this is set, packets are dropped. A key frame clears it.
  bool skipping;
} decoded_frames;

extern decoded_frames edged_decoded;
// Whether decoders that are opened from now on should hold few frames back.
extern bool edged_low_delay;
