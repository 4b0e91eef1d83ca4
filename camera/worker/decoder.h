#include <stdbool.h>

typedef struct {
  int width, height;  // of the newest frame
  bool had_key_frame;
} decoded_frames;

extern decoded_frames edged_decoded;
