package model

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// Each folder of testdata is a checkpoint whose shapes are easy to get wrong.

func convertCase(t *testing.T, name string, o Options) (File, error) {
	t.Helper()
	withoutPython(t)
	return convertPath(t, filepath.Join("testdata", name), o)
}

func TestCasesOfSizes(t *testing.T) {
	for _, c := range []struct {
		name    string
		unfused bool
		want    string
	}{
		{"default-kv-heads", false, "qkv 1024x512*2, attn_out 512x512*2, mlp_in 1024x512*2, mlp_out 512x512*2"},
		{"default-head-dim", false, "qkv 1024x256*2, attn_out 256x512*2, mlp_in 1024x256*2, mlp_out 256x512*2"},
		{"gpt-oss", false, "qkv 256x256*2, attn_out 256x128*2, experts_in 1024x256*2 2/4 up, experts_out 256x512*2 2/4 down"},
		{"unfused-glm", true, "q 256x256*2, k 128x256*2, v 128x256*2, attn_out 256x256*2, mlp_in 1024x256*2, mlp_out 256x512*2"},
		{"unfused-experts", true, "q 256x256*2, k 128x256*2, v 128x256*2, attn_out 256x256*2, " +
			"experts_in 1024x256*2 2/4 up, experts_out 256x512*2 2/4 down"},
	} {
		file, err := convertCase(t, c.name, Options{Unfused: c.unfused})
		check(t, err)
		if got := summary(readBack(t, file.Text)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestCasesOfFormats(t *testing.T) {
	const (
		int4    = "format=int4 group=128"
		awq     = int4 + " zeros=true"
		ordered = "act_order=true " + int4
	)
	// The formats of qkv, attn_out, mlp_in and mlp_out; "" for 16 bits.
	for name, formats := range map[string][4]string{
		"autoround-float":      {"format=mxfp4", "format=mxfp4", "format=mxfp4", "format=mxfp4"},
		"autoround-fp8":        {"format=fp8", "format=fp8", "format=fp8", "format=fp8"},
		"sidecar-quant-config": {"format=nvfp4", "format=nvfp4", "format=nvfp4", "format=nvfp4"},
		"gptq-dynamic":         {int4, "", int4, "format=int4 group=32"},
		"ct-ignore":            {"", "", int4, int4},
		"ct-groups":            {"format=int8", "format=int8", int4, int4},
		"awq-not-converted":    {awq, awq, awq, ""},
		"act-order-tp":         {ordered, ordered, ordered, ordered},
	} {
		file, err := convertCase(t, name, Options{})
		check(t, err)
		var want []string
		for i, layer := range []string{"qkv", "attn_out", "mlp_in", "mlp_out"} {
			if formats[i] != "" {
				want = append(want, layer+"*2 "+formats[i])
			}
			if noted := strings.Contains(fmt.Sprint(file.Notes), "16 bits: 2 × "+layer); noted != (formats[i] == "") {
				t.Errorf("%s: the notes are wrong about %s: %q", name, layer, file.Notes)
			}
		}
		if got := formatSummary(readBack(t, file.Text)); got != strings.Join(want, ", ") {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, want)
		}
	}
}

func TestCasesThatAreRefused(t *testing.T) {
	_, err := convertCase(t, "act-order-tp", Options{Ranks: 2})
	wantMistake(t, err, "attn_out with --tp 2: with act-order")
}
