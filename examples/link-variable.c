int grid[64];
#pragma omp declare target link(grid)

void clear(void) {
#pragma omp target map(tofrom : grid)
  grid[0] = 0;
}
