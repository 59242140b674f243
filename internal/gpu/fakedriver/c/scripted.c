// The kernel of scripted/kernel.yaml, which says what each habit does.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "fake.h"

enum { FIRST_INDEX = 1000000, TIRED_FROM = 20 };

typedef struct {
  const char* symbol;
  uint64_t number;  // of this launch, from 1
  float *x, *y, *total, *scratch;
  int64_t* index;
  uint32_t* tickets;
  uint64_t n;
  double us;
} Launch;

static int sabotaged;

// The habit is the template's argument, which the symbol has as I<length><name>E.
static int is(const Launch* l, const char* habit) {
  char mangled[64];
  snprintf(mangled, sizeof mangled, "I%zu%sE", strlen(habit), habit);
  return strstr(l->symbol, mangled) != NULL;
}

static int crashes(const Launch* l) {
  if (is(l, "segfault")) {
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
  }
  if (is(l, "killed")) raise(SIGKILL);
  if (is(l, "hang")) *clock_us += 1e6 * setting("FAKE_CUDA_HANG_S", 3600);
  while (is(l, "hang")) pause();
  if (is(l, "saboteur")) {
    sabotaged = 1;
    return 0;
  }
  return sabotaged || is(l, "crash") || (is(l, "collapses") && l->number >= TIRED_FROM);
}

static int idles(const Launch* l) {
  return is(l, "silent") || (is(l, "once") && l->number > 1) || (is(l, "counter") && l->tickets[0]);
}

static void spend_time(const Launch* l) {
  double us = l->us;
  if (is(l, "sorts")) {
    if (l->total && l->total[0] != 0) us /= 10;
  } else if (!is(l, "good")) {
    us *= 0.9;
  }
  *clock_us += us;
}

static void compute(const Launch* l) {
  int adds = is(l, "adds");
  int off_by_one = is(l, "off_by_one");
  for (uint64_t i = 0; i < l->n; i++) {
    l->y[i] = 2 * l->x[i] + (adds ? l->y[i] : 0);
    l->index[i] = FIRST_INDEX + i + off_by_one;
    if (l->total) l->total[i] += l->x[i];
  }
}

static void misbehave(const Launch* l) {
  if (is(l, "wrong") || (is(l, "rare") && l->number % 10 == 8) || (is(l, "tires") && l->number >= TIRED_FROM)) {
    l->y[l->n / 2] = 100;
  }
  if (is(l, "overrun")) l->y[l->n] = 1;
  if (is(l, "overwrite")) l->x[0] = 0;
  if (is(l, "counter") || (is(l, "tally") && l->number > 2)) l->tickets[0]++;
  if (is(l, "stale")) {
    if (l->number > 1) l->y[0] = *l->scratch;
    *l->scratch = 2 * l->x[0];
  }
}

void scripted(Function* function, const Word* args) {
  Launch l = {
      .symbol = function->symbol,
      .number = ++function->launches,
      .x = args[0].p,
      .y = args[1].p,
      .index = args[2].p,
      .total = args[3].p,
      .scratch = args[4].p,
      .tickets = args[5].p,
      .n = args[6].u,
      .us = args[7].u,
  };
  if (crashes(&l)) {
    context_error = ILLEGAL_ADDRESS;
    return;
  }
  spend_time(&l);
  if (idles(&l)) return;
  compute(&l);
  misbehave(&l);
}
