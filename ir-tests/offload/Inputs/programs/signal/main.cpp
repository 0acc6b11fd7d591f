extern "C" int printf(const char *, ...);

static float taps[4] = {1, 2, 3, 4};
int window[2] = {3, 5};
#pragma omp declare target link(taps, window)

#pragma omp begin declare target
namespace filter {
inline int gain = 1;
struct Limits {
  static short clip[6];
};
short Limits::clip[6] = {9, 9, 9, 9, 9, 90};
float tap(int index) { return taps[index] * gain; }
int width() { return window[1] + Limits::clip[5]; }
} // namespace filter
#pragma omp end declare target

template <class T> T convolve(int index) {
  T sum = 0;
#pragma omp target map(from : sum) map(to : taps)
  sum = filter::tap(index);
  return sum;
}

int main(int argc, char **) {
  int width = 0;
  filter::gain = 3;
  filter::Limits::clip[5] = 70;
#pragma omp target update to(filter::gain, filter::Limits::clip)
#pragma omp target data map(to : window)
  {
#pragma omp target map(from : width)
    width = filter::width();
  }
  printf("%g %d\n", convolve<double>(argc), width);
}
