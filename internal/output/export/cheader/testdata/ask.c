/* Prints the header's names, then answers lines of "name|arch sms max_shared|kernel| attributes|sizes".
 * The space is there because scanf cannot read an empty field. */
#include <stdio.h>
#include <stdlib.h>

#include "param_map.h"
#include "param_map.h" /* twice, to test its guard */

static void print_answer(tuna_match match, const tuna_result *r) {
  static const char *matches[] = {"none", "exact", "nearest", "default"};
  printf("%s", matches[match]);
  if (r->other_gpu) printf(" other_gpu");
  if (r->entry && r->entry->stale) printf(" stale");
  if (r->entry && r->entry->replayed) printf(" replayed");
  for (int i = 0; i < r->count; i++) {
    const tuna_value *v = tuna_get(r, r->names[i]);
    if (v->text) printf(" %s=%s", r->names[i], v->text);
    else printf(" %s=%.17g", r->names[i], v->number);
  }
  if (r->entry) printf(" from %s, %s", r->entry->gpu.name, r->entry->problem);
  printf("\n");
}

int main(void) {
  char name[100], kernel[100], attributes[300], numbers[200];
  tuna_gpu gpu = {name, 0, 0, 0};
  for (int i = 0; i < TUNA_ENTRIES; i++) printf("%s%c", tuna_entries[i].name, 0);
  while (scanf(" %99[^|]|%d %d %d|%99[^|]|%299[^|]|%199[^\n]", name, &gpu.arch, &gpu.sms, &gpu.max_shared, kernel,
               attributes, numbers) == 7) {
    long long sizes[TUNA_MAX_DIMENSIONS];
    char *next = numbers;
    for (int d = 0; d < TUNA_MAX_DIMENSIONS; d++) sizes[d] = strtoll(next, &next, 10);
    tuna_result r;
    tuna_match match = tuna_lookup(&gpu, kernel, attributes + 1, sizes, &r);
    print_answer(match, &r);
  }
  return 0;
}
