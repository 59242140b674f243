/* Prints the header's names, then answers "name|arch sms max_shared|kernel|attributes|sizes" lines. */
#include <stdio.h>
#include <stdlib.h>

#include "param_map.h"
#include "param_map.h"

int main(void) {
  static const char *matches[] = {"none", "exact", "nearest", "default"};
  char name[100], kernel[100], attributes[300], numbers[200];
  tuna_gpu gpu = {name, 0, 0, 0};
  for (int i = 0; i < TUNA_ENTRIES; i++) printf("%s%c", tuna_entries[i].name, 0);
  while (scanf(" %99[^|]|%d %d %d|%99[^|]|%299[^|]|%199[^\n]", name, &gpu.arch, &gpu.sms, &gpu.max_shared, kernel, attributes, numbers) == 7) {
    long long sizes[TUNA_MAX_DIMENSIONS];
    char *next = numbers;
    for (int d = 0; d < TUNA_MAX_DIMENSIONS; d++) sizes[d] = strtoll(next, &next, 10);
    tuna_result r;
    printf("%s", matches[tuna_lookup(&gpu, kernel, attributes + 1, sizes, &r)]); /* after a space */
    if (r.entry) printf(" (%s, %s, %d)", r.entry->gpu.name, r.entry->problem, r.other_gpu);
    for (int i = 0; i < r.count; i++) {
      const tuna_value *v = tuna_get(&r, r.names[i]);
      if (v->text) printf(" %s=%s", r.names[i], v->text);
      else printf(" %s=%.17g", r.names[i], v->number);
    }
    printf("\n");
  }
  return 0;
}
