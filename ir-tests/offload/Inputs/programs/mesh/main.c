#include <stdio.h>

#pragma omp begin declare target
extern int rows;
extern double spacing[3];
long visits = 0;
double volume(int cell);
int material_of(int cell);
#pragma omp end declare target

void load_materials(void);

int main(void) {
  double total = 0;
  int material = 0;
  rows = 6;
  spacing[2] = 4;
  load_materials();
#pragma omp target update to(rows, spacing)
#pragma omp target teams distribute parallel for reduction(+ : total) map(tofrom : total)
  for (int cell = 0; cell < 12; cell++)
    total += volume(cell);
#pragma omp target map(from : material)
  material = material_of(++visits);
#pragma omp target update from(visits)
  printf("%g %d %ld\n", total, material, visits);
}
