// Streams, events and graphs. Work is done as it is enqueued, so all streams are one. As on a card, a
// kernel's crash shows only when the stream is waited for.
#include <stdlib.h>

#include "fake.h"

typedef struct {
  Step* steps;
  size_t count;
  int uploaded;
} Graph;

double clock_us;
static Graph* recording;

int capturing(void) { return recording != NULL; }

static void run(const Step* step) {
  if (!context_error) step->kernel(step->function, step->args);
}

// launch_us is the delay before the step starts, which a graph does not have.
int enqueue(Step step, double launch_us) {
  if (recording) {
    recording->steps = realloc(recording->steps, (recording->count + 1) * sizeof step);
    recording->steps[recording->count++] = step;
    return SUCCESS;
  }
  if (step.kernel == scripted) note("launch");
  clock_us += launch_us;
  run(&step);
  return SUCCESS;
}

int cuStreamCreate(void** stream, unsigned flags) {
  *stream = &recording;
  return context_error;
}

int cuStreamDestroy_v2(void* stream) { return context_error; }

int cuStreamSynchronize(void* stream) { return recording ? NOT_WHILE_CAPTURING : context_error; }

int cuEventCreate(double** event, unsigned flags) {
  *event = calloc(1, sizeof **event);
  return SUCCESS;
}

int cuEventRecord(double* event, void* stream) {
  *event = clock_us;
  return recording ? NOT_WHILE_CAPTURING : SUCCESS;
}

int cuEventElapsedTime(float* ms, const double* start, const double* end) {
  *ms = (*end - *start) / 1000;
  return context_error;
}

int cuStreamBeginCapture_v2(void* stream, int mode) {
  if (recording) return NOT_WHILE_CAPTURING;
  recording = calloc(1, sizeof *recording);
  return SUCCESS;
}

int cuStreamEndCapture(void* stream, Graph** graph) {
  *graph = recording;
  recording = NULL;
  return SUCCESS;
}

// The new graph takes the steps over, since tuna instantiates a recording only once.
int cuGraphInstantiateWithFlags(Graph** ready, Graph* recorded, uint64_t flags) {
  *ready = malloc(sizeof **ready);
  **ready = *recorded;
  recorded->steps = NULL;
  return context_error;
}

int cuGraphDestroy(Graph* graph) {
  free(graph->steps);
  free(graph);
  return SUCCESS;
}

int cuGraphExecDestroy(Graph* graph) { return cuGraphDestroy(graph); }

// A graph's first replay is slower, so a warm-up that is taken for a sample shows.
int cuGraphLaunch(Graph* graph, void* stream) {
  if (!graph->uploaded) clock_us += UPLOAD_US;
  graph->uploaded = 1;
  for (size_t i = 0; i < graph->count; i++) run(&graph->steps[i]);
  return SUCCESS;
}
