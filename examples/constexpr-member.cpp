#pragma omp begin declare target
struct Filter {
  static constexpr int taps = 5;
};
#pragma omp end declare target

int history_length() {
  int length = 0;
#pragma omp target map(from : length)
  length = Filter::taps - 1;
  return length;
}
