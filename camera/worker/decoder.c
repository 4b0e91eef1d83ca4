// OpenCV hides two facts about a video's frames, without which they get wrong labels: that their size has
// changed, after which 4.6 hands out the old picture for ever, and that no key frame has come yet. This
// definition takes the place of FFmpeg's for OpenCV, and notes both as each frame passes.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <libavutil/frame.h>

#include "decoder.h"

decoded_frames edged_decoded;

int avcodec_receive_frame(void *decoder, AVFrame *frame) {
  static int (*ffmpeg)(void *, AVFrame *);
  if (!ffmpeg) ffmpeg = dlsym(RTLD_NEXT, "avcodec_receive_frame");
  int status = ffmpeg(decoder, frame);
  if (status >= 0) {
    edged_decoded.width = frame->width;
    edged_decoded.height = frame->height;
    edged_decoded.had_key_frame |= frame->pict_type == AV_PICTURE_TYPE_I;
  }
  return status;
}
