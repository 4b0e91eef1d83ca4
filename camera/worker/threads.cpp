#include <opencv2/core/utility.hpp>

extern "C" void edged_use_one_thread(void) { cv::setNumThreads(0); }
