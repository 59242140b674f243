package compile

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tuna-autotuner/tuna/internal/gpu/cache"
	"github.com/tuna-autotuner/tuna/internal/gpu/cuda"
)

// cubinCache is a folder of compiled programs, each in a file that starts with its checksum. A file that
// is damaged, half written or could not be written costs only a compilation, so neither load nor
// save reports errors.
type cubinCache struct{ folder string }

func openCache() (cubinCache, error) {
	folder, err := cache.Folder()
	return cubinCache{folder: folder}, err
}

// cacheKey names a compilation by all that decides its result.
func cacheKey(nvrtc cuda.Version, r request) string {
	compiler := fmt.Sprintf("NVRTC %s %x", nvrtc, stdHash())
	if r.NVCC != nil {
		compiler = "nvcc " + r.NVCC.Version.String()
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %q %q", compiler, r.Source.Hash, r.Options, r.Instances))
	return fmt.Sprintf("%x", sum[:20])
}

func (c cubinCache) load(key string) (program cuda.Program, ok bool) {
	data, _ := os.ReadFile(filepath.Join(c.folder, key))
	if len(data) < sha256.Size {
		return program, false
	}
	body := data[sha256.Size:]
	if sha256.Sum256(body) != [sha256.Size]byte(data) {
		return program, false
	}
	err := gob.NewDecoder(bytes.NewReader(body)).Decode(&program)
	return program, err == nil
}

func (c cubinCache) save(key string, program cuda.Program) {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(program); err != nil {
		return
	}
	sum := sha256.Sum256(body.Bytes())
	_ = os.WriteFile(filepath.Join(c.folder, key), append(sum[:], body.Bytes()...), 0o644)
}
