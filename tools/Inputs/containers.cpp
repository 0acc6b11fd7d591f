// A few lines that instantiate hundreds of tiny functions, which is the worst case for a plugin that watches each pass.
#include <algorithm>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

struct Entry {
  std::string name;
  int value;
};

std::string summary(std::vector<Entry> entries) {
  std::sort(entries.begin(), entries.end(), [](auto &left, auto &right) { return left.name < right.name; });
  std::map<std::string, int> totals;
  std::unordered_map<int, std::shared_ptr<Entry>> byValue;
  for (auto &entry : entries) {
    totals[entry.name] += entry.value;
    byValue[entry.value] = std::make_shared<Entry>(entry);
  }
  std::ostringstream text;
  for (auto &[name, total] : totals)
    text << name << total;
  return text.str();
}
