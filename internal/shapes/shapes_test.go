package shapes

import (
	"fmt"
	"testing"
)

func TestBuiltins(t *testing.T) {
	sizes := map[string]int{"llama70b.yaml": 28, "mistral7b.yaml": 28, "mixtral8x7b.yaml": 28, "mixtral8x7b-moe.yaml": 28, "glm45-air.yaml": 56, "mlp.yaml": 96}
	for _, name := range Builtins() {
		file, err := Load(name, nil)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if !file.Builtin || len(file.Jobs) != sizes[name] {
			t.Errorf("%s: built in %v with %d jobs, want %d", name, file.Builtin, len(file.Jobs), sizes[name])
		} else {
			t.Log(fmt.Sprint(file.Jobs[len(file.Jobs)-1].Problem))
		}
	}
}
