package pgtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lacuna/lacuna/internal/testenv"
)

// VaultToken is the root token of a [Vault].
const VaultToken = "a-token-for-tests"

// A Vault is the address of a Vault that keeps everything in RAM, with Transit mounted at transit.
type Vault string

// NewVault runs a Vault until the test ends, and sets VAULT_ADDR and VAULT_TOKEN.
func NewVault(t testing.TB) Vault {
	t.Helper()
	dir, address := t.TempDir(), fmt.Sprintf("127.0.0.1:%d", freePort(t))
	cmd := exec.Command(testenv.Program(t, "vault"), "server", "-dev", "-dev-no-store-token",
		"-dev-root-token-id="+VaultToken, "-dev-listen-address="+address)
	cmd.Env = []string{"HOME=" + dir, "LEASH_SIGNAL=KILL"}
	v := Vault("http://" + address)
	t.Cleanup(start(t, cmd, filepath.Join(dir, "log"), func() error {
		_, err := v.Post("sys/mounts/transit", `{"type": "transit"}`)
		return err
	}).quit)
	t.Setenv("VAULT_ADDR", string(v))
	t.Setenv("VAULT_TOKEN", VaultToken)
	t.Setenv("VAULT_NAMESPACE", "")
	return v
}

// Post sends JSON to a path of the API with the root token, and returns the reply.
func (v Vault) Post(path, body string) (reply map[string]any, err error) {
	req, err := http.NewRequest(http.MethodPost, string(v)+"/v1/"+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("X-Vault-Token", VaultToken)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusNoContent {
		err = json.NewDecoder(resp.Body).Decode(&reply)
	}
	if resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s: %v", resp.Status, reply["errors"])
	}
	return reply, err
}
