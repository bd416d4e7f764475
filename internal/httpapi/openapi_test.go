package httpapi

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lacuna/lacuna/internal/testenv"
)

func TestDocumentSaysWhatTheTypesCannot(t *testing.T) {
	var doc any
	if err := json.Unmarshal([]byte(newSite(t, "", Options{}).run(step{send: "GET /openapi.json", status: 200}).body), &doc); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"components schemas Memory properties text type":           `["string","null"]`,
		"components schemas Memory properties erased_at type":      `["string","null"]`,
		"components schemas Memory properties created_at":          `{"format":"date-time","type":"string"}`,
		"components schemas Memory properties tags type":           `"array"`,
		"components schemas Memory properties metadata type":       `"object"`,
		"components schemas Memory additionalProperties":           `null`,
		"components schemas MemoryPage required":                   `["items","next_cursor"]`,
		"components schemas Draft required":                        `["text"]`,
		"components schemas Draft additionalProperties":            `false`,
		"components schemas BatchItem properties tags maxItems":    `64`,
		"components schemas Patch properties text type":            `"string"`,
		"components schemas Patch properties ttl_seconds type":     `["integer","null"]`,
		"components schemas Patch properties metadata type":        `["object","null"]`,
		"components schemas Query properties limit maximum":        `200`,
		"components schemas Export properties cascade enum":        `["orphaned","all","none",null]`,
		"components schemas Entry properties leaf contentEncoding": `"base64"`,
		"paths /v1/recall post security":                           `[{"bearer":[]}]`,
		"paths /health get security":                               `[]`,
		"paths /v1/erasures post responses 202 content":            `{"application/json":{"schema":{"$ref":"#/components/schemas/Erasure"}}}`,
		"components responses Conflict content " + problemJSON:     `{"schema":{"$ref":"#/components/schemas/Problem"}}`,
	} {
		node := doc
		for name := range strings.FieldsSeq(path) {
			members, _ := node.(map[string]any)
			node = members[name]
		}
		if got, _ := json.Marshal(node); string(got) != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

// Schemathesis makes requests from the document, valid and not. No reply may be
// a 5xx or depart from the document, and nothing invalid may be accepted.
// LACUNA_SCHEMATHESIS replaces the arguments that keep the run short.
func TestSchemathesis(t *testing.T) {
	program := testenv.Program(t, "schemathesis")
	s := newSite(t, bothOn, Options{})
	s.run(remember("m", "default", ""), remember("end", "default", `,"derived_from":["$m"]`),
		step{send: `POST /v1/links {"from":"$m","to":"$end","type":"t"}`, status: 201, save: "link"},
		remember("gone", "default", ""), step{send: "DELETE /v1/memories/$gone", status: 200, save: "era"})

	// With random ids alone it would meet little but 404.
	var config strings.Builder
	for id, operations := range map[string]string{
		"m":    `"updateMemory", "getVersion", "getHistory", "listLinks", "promote"`,
		"link": `"updateLink"`,
		"era":  `"getErasure", "getReceipt"`,
	} {
		fmt.Fprintf(&config, "[[operations]]\ninclude-operation-id = [%s]\nparameters = { id = %q }\n", operations, s.vars[id])
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "schemathesis.toml"), []byte(config.String()), 0o600); err != nil {
		t.Fatal(err)
	}

	extent, ok := os.LookupEnv("LACUNA_SCHEMATHESIS")
	if !ok {
		extent = "--phases coverage,fuzzing --max-examples 10 --seed 1"
	}
	cmd := exec.CommandContext(t.Context(), program, append([]string{
		"run", s.url + "/openapi.json", "--header", "Authorization: Bearer " + ownerKey,
		"--no-shrink", "--suppress-health-check", "all", "--warnings", "off",
		"--checks", "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance," +
			"response_schema_conformance,negative_data_rejection,missing_required_header,unsupported_method",
	}, strings.Fields(extent)...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(s.log.String(), "level=ERROR") {
		t.Errorf("%v; errors logged: %d", err, strings.Count(s.log.String(), "level=ERROR"))
	}
	t.Logf("%s", out)
}
