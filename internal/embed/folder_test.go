package embed

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// modelFiles is the content of a model's files, by name.
type modelFiles map[string]string

// toyModel is a BERT of one layer with random weights that every dtype holds exactly.
func toyModel(dtype string) modelFiles {
	vocab := map[string]int{"[UNK]": 0, "[CLS]": 1, "[SEP]": 2}
	for c := 'a'; c <= 'z'; c++ {
		vocab[string(c)] = len(vocab)
		vocab["##"+string(c)] = len(vocab)
	}
	r := rand.New(rand.NewPCG(1, 2))
	header := map[string]any{"__metadata__": map[string]string{"format": "pt"}}
	var data []byte
	add := func(name string, shape ...int) {
		from, n := len(data), 1
		for _, size := range shape {
			n *= size
		}
		for range n {
			sign, exponent, fraction := r.Uint32N(2), r.Uint32N(3)+2, r.Uint32N(128)
			single := sign<<31 | (127-exponent)<<23 | fraction<<16
			switch dtype {
			case "F16":
				data = binary.LittleEndian.AppendUint16(data, uint16(sign<<15|(15-exponent)<<10|fraction<<3))
			case "BF16":
				data = binary.LittleEndian.AppendUint16(data, uint16(single>>16))
			default:
				data = binary.LittleEndian.AppendUint32(data, single)
			}
		}
		header[name] = map[string]any{"dtype": dtype, "shape": shape, "data_offsets": []int{from, len(data)}}
	}
	layer := func(name string, shape ...int) {
		add(name+".weight", shape...)
		add(name+".bias", shape[0])
	}
	add("embeddings.word_embeddings.weight", len(vocab), 64)
	add("embeddings.position_embeddings.weight", 70, 64)
	add("embeddings.token_type_embeddings.weight", 2, 64)
	layer("embeddings.LayerNorm", 64)
	for _, name := range []string{"self.query", "self.key", "self.value", "output.dense"} {
		layer("encoder.layer.0.attention."+name, 64, 64)
	}
	layer("encoder.layer.0.attention.output.LayerNorm", 64)
	layer("encoder.layer.0.intermediate.dense", 96, 64)
	layer("encoder.layer.0.output.dense", 64, 96)
	layer("encoder.layer.0.output.LayerNorm", 64)
	head, _ := json.Marshal(header)
	words, _ := json.Marshal(vocab)
	return modelFiles{
		"model.safetensors": string(slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(head))), head, data)),
		"config.json": fmt.Sprintf(`{"model_type":"bert","hidden_act":"gelu","hidden_size":64,"intermediate_size":96,
			"num_attention_heads":1,"num_hidden_layers":1,"max_position_embeddings":70,"vocab_size":%d}`, len(vocab)),
		"tokenizer.json": fmt.Sprintf(`{"normalizer":{"type":"BertNormalizer","clean_text":true,"lowercase":true},
			"pre_tokenizer":{"type":"BertPreTokenizer"},"model":{"type":"WordPiece","unk_token":"[UNK]",
			"continuing_subword_prefix":"##","max_input_chars_per_word":100,"vocab":%s}}`, words),
		"modules.json":          `[{"path":"","type":"sentence_transformers.models.Transformer"},{"path":"1_Pooling","type":"sentence_transformers.models.Pooling"}]`,
		"1_Pooling/config.json": `{"pooling_mode_cls_token":false,"pooling_mode_mean_tokens":true}`,
	}
}

func (m modelFiles) replace(file, old, with string) modelFiles {
	m[file] = strings.Replace(m[file], old, with, 1)
	return m
}

func (m modelFiles) folder(t *testing.T) string {
	t.Helper()
	// Not t.TempDir: Windows cannot remove the weights while they are open.
	dir, err := os.MkdirTemp("", "lacuna-model")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	for name, content := range m {
		if err := save(filepath.Join(dir, name), strings.NewReader(content)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func mustOpen(t *testing.T, name string) *local {
	t.Helper()
	e, err := Open(t.Context(), Config{Name: name})
	if err != nil {
		t.Fatal(err)
	}
	return e.(*local)
}

func TestFolderVariants(t *testing.T) {
	const text = "Some Words"
	base := mustOpen(t, toyModel("F32").folder(t))
	want := mustEmbed(t, base, text)[0]
	if moved := mustOpen(t, toyModel("F32").folder(t)); moved.Model() != base.Model() {
		t.Errorf("the same files are named %s and %s", base.Model(), moved.Model())
	}
	bare := toyModel("F32")
	delete(bare, "modules.json")
	cased := func() modelFiles {
		return toyModel("F32").replace("tokenizer.json", `"lowercase":true`, `"lowercase":false`)
	}
	for name, c := range map[string]struct {
		files modelFiles
		same  bool
	}{
		"half precision":  {toyModel("F16"), true},
		"bfloat16":        {toyModel("BF16"), true},
		"no modules":      {bare, true},
		"lowered first":   {cased().replace("sentence_bert_config.json", "", `{"do_lower_case":true}`), true},
		"no limit":        {toyModel("F32").replace("tokenizer_config.json", "", `{"model_max_length":1000000000000000019884624838656}`), true},
		"cased":           {cased(), false},
		"sequence limit":  {toyModel("F32").replace("sentence_bert_config.json", "", `{"max_seq_length":5}`), false},
		"tokenizer limit": {toyModel("F32").replace("tokenizer_config.json", "", `{"model_max_length":5}`), false},
		"cls pooling":     {toyModel("F32").replace("1_Pooling/config.json", `false,"pooling_mode_mean_tokens":true`, "true"), false},
	} {
		l := mustOpen(t, c.files.folder(t))
		if same := slices.Equal(mustEmbed(t, l, text)[0], want); same != c.same || l.Model() == base.Model() {
			t.Errorf("%s: same vector is %v, and the name is %s beside %s", name, same, l.Model(), base.Model())
		}
	}
}

func TestFolderIsRefusedWithItsCause(t *testing.T) {
	weights := toyModel("F32")["model.safetensors"]
	for _, c := range []struct{ file, old, with, want string }{
		{"config.json", `"bert"`, `"mpnet"`, `"mpnet"`},
		{"config.json", `"gelu"`, `"relu"`, `"relu"`},
		{"config.json", `{`, `{"position_embedding_type":"alibi",`, `"alibi"`},
		{"config.json", `heads":1`, `heads":4`, "multiple of 32"},
		{"config.json", `heads":1`, `heads":0`, "sizes"},
		{"config.json", `layers":1`, `layers":2000000000`, "no tensor encoder.layer.1."},
		{"config.json", `:96`, `:128`, "config.json implies [128 64]"},
		{"config.json", `:55`, `:50`, "55 tokens"},
		{"config.json", `{`, `<`, "config.json: invalid"},
		{"tokenizer.json", `"WordPiece"`, `"BPE"`, "BPE"},
		{"tokenizer.json", `[CLS]`, `<s>`, `lacks "[CLS]"`},
		{"modules.json", `models.Pooling`, `models.Dense`, "models.Dense"},
		{"1_Pooling/config.json", `mean_tokens`, `max_tokens`, `"max_tokens"`},
		{"model.safetensors", `"F32"`, `"I32"`, `"I32"`},
		{"model.safetensors", weights, weights[:len(weights)-1], "cut short"},
		{"model.safetensors", weights, "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
	} {
		_, err := Open(t.Context(), Config{Name: toyModel("F32").replace(c.file, c.old, c.with).folder(t)})
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrUnavailable) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
	for _, name := range []string{"./absent", "/absent/model", "absent", "a/../b", "a/b?c"} {
		if _, err := Open(t.Context(), Config{Name: name}); err == nil || !strings.Contains(err.Error(), "not a folder") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDamagedWeightsGiveNoVector(t *testing.T) {
	files := toyModel("F32")
	weights := []byte(files["model.safetensors"])
	binary.LittleEndian.PutUint32(weights[len(weights)-4:], math.Float32bits(float32(math.NaN())))
	files["model.safetensors"] = string(weights)
	if _, err := mustOpen(t, files.folder(t)).Embed(t.Context(), []string{"a"}); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}
