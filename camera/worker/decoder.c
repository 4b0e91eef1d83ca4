// OpenCV hides facts about a video's frames without which they get wrong labels: that their size has changed,
// after which 4.6 hands out the old picture for ever, that no key frame has come yet, that they are damaged,
// and how long they have been queued. These definitions take the place of FFmpeg's for OpenCV, and note such
// facts as packets and frames pass.

#define _GNU_SOURCE
#include "decoder.h"

#include <dlfcn.h>
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <sys/resource.h>
#include <time.h>

#define FFMPEG(name)           \
  static typeof(name) *ffmpeg; \
  if (!ffmpeg) ffmpeg = dlsym(RTLD_NEXT, #name)

enum { SECOND = 1000000000, SHORTEST_WAIT = SECOND / 500, RECENT = 64 };

decoded_frames edged_decoded;
bool edged_low_delay;

// recent has the packets whose frames the decoder may still hold.
static struct {
  int64_t pts;
  packet_time time;
} recent[RECENT];
static unsigned packets;

static int64_t now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (int64_t)t.tv_sec * SECOND + t.tv_nsec;
}

// sleeps leaves out the times that this thread had to give way to another.
static long sleeps(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

// first_video is the stream that OpenCV decodes.
static int first_video(const AVFormatContext *input) {
  for (unsigned i = 0; i < input->nb_streams; i++)
    if (input->streams[i]->codecpar->codec_type == AVMEDIA_TYPE_VIDEO) return i;
  return -1;
}

// Each thread beyond the first holds a frame back, and OpenCV asks for one a core.
int avcodec_open2(AVCodecContext *decoder, const AVCodec *codec, AVDictionary **options) {
  FFMPEG(avcodec_open2);
  int most = decoder->width * decoder->height > 1920 * 1088 ? 2 : 1;
  if (edged_low_delay && decoder->thread_count > most) decoder->thread_count = most;
  return ffmpeg(decoder, codec, options);
}

int av_read_frame(AVFormatContext *input, AVPacket *packet) {
  FFMPEG(av_read_frame);
  edged_decoded.format = input->iformat->name;
  for (;; av_packet_unref(packet)) {
    int64_t began = now();
    long slept = sleeps();
    int status = ffmpeg(input, packet);
    edged_decoded.ended = status < 0;
    if (status < 0) return status;
    packet_time time = {.stamped = packet->pts != AV_NOPTS_VALUE, .read = now()};
    edged_decoded.waits += sleeps() > slept && time.read - began > SHORTEST_WAIT;
    if (packet->stream_index != first_video(input)) return status;
    if (edged_decoded.skipping && !(packet->flags & AV_PKT_FLAG_KEY)) continue;
    edged_decoded.skipping = false;
    if (time.stamped) time.stamp = av_rescale_q(packet->pts, input->streams[packet->stream_index]->time_base, (AVRational){1, SECOND});
    packets++;
    recent[packets % RECENT].pts = packet->pts;
    recent[packets % RECENT].time = edged_decoded.packet = time;
    return status;
  }
}

static packet_time time_of(const AVFrame *frame) {
  for (unsigned age = 0; age < RECENT; age++)
    if (recent[(packets - age) % RECENT].pts == frame->pts) return recent[(packets - age) % RECENT].time;
  return (packet_time){.read = edged_decoded.packet.read};
}

int avcodec_receive_frame(AVCodecContext *decoder, AVFrame *frame) {
  FFMPEG(avcodec_receive_frame);
  int status = ffmpeg(decoder, frame);
  if (status >= 0) {
    edged_decoded.width = frame->width;
    edged_decoded.height = frame->height;
    edged_decoded.damaged = frame->decode_error_flags != 0;
    edged_decoded.frame = time_of(frame);
    edged_decoded.had_key_frame |= frame->pict_type == AV_PICTURE_TYPE_I;
  }
  return status;
}
