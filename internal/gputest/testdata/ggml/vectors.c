// Writes vectors.json: one small matrix, as the real ggml library quantises and decodes it.
//
//   micromamba create -y -p ggml -c conda-forge 'llama.cpp=*=cpu*'
//   cc vectors.c -Iggml/include -Lggml/lib -Wl,-rpath,ggml/lib -lggml-base -lm -o vectors
//   ./vectors > vectors.json
#include <ggml.h>
#include <math.h>
#include <stdio.h>

enum { N = 4, K = 96, COUNT = N * K };

static void print_floats(const float* values) {
  for (int i = 0; i < COUNT; i++) printf("%s%.9g", i ? "," : "[", values[i]);
  printf("]");
}

int main(void) {
  // Blocks of several sizes, and one of zeros.
  float input[COUNT], decoded[COUNT];
  unsigned state = 1;
  for (int i = 0; i < COUNT; i++) {
    state = state * 1664525 + 1013904223;
    input[i] = i / 32 == 4 ? 0 : ldexpf((state >> 8) / 8388608.0f - 1, i / 32 % 5 - 3);
  }
  printf("{\"ggml\": \"%s\", \"n\": %d, \"k\": %d,\n \"input\": ", ggml_version(), N, K);
  print_floats(input);
  printf(",\n \"formats\": {");

  const enum ggml_type types[] = {GGML_TYPE_Q4_0, GGML_TYPE_Q8_0, GGML_TYPE_MXFP4};
  for (int t = 0; t < 3; t++) {
    _Alignas(16) unsigned char blocks[2 * COUNT];
    size_t size = ggml_quantize_chunk(types[t], input, blocks, 0, N, K, NULL);
    ggml_get_type_traits(types[t])->to_float(blocks, decoded, COUNT);
    printf("%s\n  \"%s\": {\n   \"blocks\": \"", t ? "," : "", ggml_type_name(types[t]));
    for (size_t i = 0; i < size; i++) printf("%02x", blocks[i]);
    printf("\",\n   \"decoded\": ");
    print_floats(decoded);
    printf("}");
  }
  printf("}}\n");
}
