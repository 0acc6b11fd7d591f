unsigned long name_length(const char *name) {
  const char *end = name;
  while (*end)
    end++;
  return end - name;
}
