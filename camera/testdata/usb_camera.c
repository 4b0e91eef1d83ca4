// Preloaded, this answers V4L2's calls as a USB camera would: YUYV at 640x480, MJPEG also at 1280x720, and
// controls that are locked in automatic mode. It is plugged in while the link $CAMERA_LINK exists, and frozen
// while the file $CAMERA_LINK.frozen does. It sends grey at the level of its exposure, or $CAMERA_JPEG.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { LENGTH = 1280 * 720 * 2 };

static struct v4l2_pix_format format = {.width = 640, .height = 480, .pixelformat = V4L2_PIX_FMT_YUYV};
static int camera = -1, exposure = 50, exposure_mode = V4L2_EXPOSURE_APERTURE_PRIORITY;
static unsigned char buffer[LENGTH];
static struct timeval stamp;

static int fail(int code) {
  errno = code;
  return -1;
}

static int capture(struct v4l2_buffer *b) {
  usleep(33000);
  if (access(getenv("CAMERA_LINK"), F_OK)) return fail(ENODEV);
  char frozen[4096];
  snprintf(frozen, sizeof frozen, "%s.frozen", getenv("CAMERA_LINK"));
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  if (access(frozen, F_OK)) stamp = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
  *b = (struct v4l2_buffer){.type = b->type, .memory = b->memory, .length = LENGTH, .timestamp = stamp, .bytesused = 640 * 480 * 2};
  for (unsigned i = 0; i < b->bytesused; i++) buffer[i] = i % 2 ? 128 : exposure;
  if (format.pixelformat == V4L2_PIX_FMT_MJPEG) {
    int file = open(getenv("CAMERA_JPEG"), O_RDONLY);
    b->bytesused = read(file, buffer, LENGTH);
    close(file);
  }
  return 0;
}

static int set_control(struct v4l2_control *c) {
  if (c->id == V4L2_CID_EXPOSURE_AUTO) exposure_mode = c->value;
  else if (exposure_mode != V4L2_EXPOSURE_MANUAL) return fail(EACCES);
  else exposure = c->value > 235 ? 235 : c->value;
  return 0;
}

int ioctl(int fd, unsigned long request, void *argument) {
  if ((request >> 8 & 255) != 'V') return ((typeof(ioctl) *)dlsym(RTLD_NEXT, "ioctl"))(fd, request, argument);
  camera = fd;
  struct v4l2_pix_format *asked = &((struct v4l2_format *)argument)->fmt.pix;
  unsigned *id = argument;
  switch ((unsigned)request) {
    case VIDIOC_QUERYCAP: ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING; return 0;
    case VIDIOC_S_FMT:
      format.pixelformat = asked->pixelformat == V4L2_PIX_FMT_MJPEG ? V4L2_PIX_FMT_MJPEG : V4L2_PIX_FMT_YUYV;
      format.width = format.pixelformat == V4L2_PIX_FMT_MJPEG && asked->width > 640 ? 1280 : 640;
      format.height = format.width == 640 ? 480 : 720;
      // fall through
    case VIDIOC_G_FMT: *asked = format; return 0;
    case VIDIOC_QUERYBUF: ((struct v4l2_buffer *)argument)->length = LENGTH; return 0;
    case VIDIOC_DQBUF: return capture(argument);
    case VIDIOC_QUERYCTRL: return *id == V4L2_CID_EXPOSURE_AUTO || *id == V4L2_CID_EXPOSURE_ABSOLUTE ? 0 : fail(EINVAL);
    case VIDIOC_S_CTRL: return set_control(argument);
    case VIDIOC_G_CTRL: ((struct v4l2_control *)argument)->value = exposure; return 0;
    default: return 0;
  }
}

void *mmap(void *at, size_t length, int protection, int flags, int fd, off_t offset) {
  if (fd >= 0 && fd == camera) return buffer;
  return ((typeof(mmap) *)dlsym(RTLD_NEXT, "mmap"))(at, length, protection, flags, fd, offset);
}

void *mmap64(void *at, size_t length, int protection, int flags, int fd, off64_t offset) __attribute__((alias("mmap")));

int munmap(void *at, size_t length) { return at == buffer ? 0 : ((typeof(munmap) *)dlsym(RTLD_NEXT, "munmap"))(at, length); }
