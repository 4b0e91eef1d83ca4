package worker

// #cgo pkg-config: opencv4
// void edged_use_one_thread(void);
import "C"

// useOneThread stops OpenCV from sharing out work, after which its idle threads spin. This GoCV has no call for it,
// and a build on TBB, such as Debian's, ignores OPENCV_FOR_THREADS_NUM.
func useOneThread() { C.edged_use_one_thread() }
