// Streams, events and graphs. Work is done as it is enqueued, so all streams are one. As on a card, a
// kernel's crash shows only when the stream is waited for.
#include <stdlib.h>

#include "fake.h"

typedef struct {
  Step* steps;
  size_t count;
  int uploaded;
} Graph;

static Graph* recording;

// A capture that another library, such as PyTorch, is making. Tests start one with an id, and end it with 0.
static const void* captured_stream;
static uint64_t capture_id;
static __thread int capture_mode;

void fake_capture(const void* stream, uint64_t id) {
  captured_stream = stream;
  capture_id = id;
}

int capturing(void) { return recording != NULL; }

int is_captured(const void* stream) { return capture_id && stream == captured_stream; }

int may_allocate(void) { return has_context() && (!capture_id || capture_mode == CAPTURE_RELAXED); }

int cuThreadExchangeStreamCaptureMode(int* mode) {
  int before = capture_mode;
  capture_mode = *mode;
  *mode = before;
  return SUCCESS;
}

int cuStreamGetCaptureInfo_v2(void* stream, int* status, uint64_t* id, void* graph, void* nodes, void* count) {
  *status = is_captured(stream) ? CAPTURE_ACTIVE : 0;
  *id = capture_id;
  return SUCCESS;
}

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
  *clock_us += launch_us;
  run(&step);
  return SUCCESS;
}

int cuStreamCreate(void** stream, unsigned flags) {
  REQUIRE(flags == NON_BLOCKING);
  *stream = &recording;
  return context_error;
}

int cuStreamDestroy_v2(void* stream) { return context_error; }

int cuStreamSynchronize(void* stream) {
  REQUIRE(may_allocate());
  return recording ? NOT_WHILE_CAPTURING : context_error;
}

int cuEventCreate(double** event, unsigned flags) {
  *event = calloc(1, sizeof **event);
  return SUCCESS;
}

int cuEventRecord(double* event, void* stream) {
  *event = *clock_us;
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
  if (!graph->uploaded) *clock_us += UPLOAD_US;
  graph->uploaded = 1;
  for (size_t i = 0; i < graph->count; i++) run(&graph->steps[i]);
  return SUCCESS;
}
