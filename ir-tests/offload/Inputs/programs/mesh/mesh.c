#pragma omp begin declare target
int rows = 1;
double spacing[3] = {1, 2, 3};
#pragma omp end declare target

int materials[4] = {7, 8, 9, 10};
#pragma omp declare target link(materials)

#pragma omp begin declare target
double volume(int cell) { return rows * spacing[cell % 3]; }
int material_of(int cell) { return materials[cell % 4]; }
#pragma omp end declare target

void load_materials(void) {
#pragma omp target enter data map(to : materials)
}
