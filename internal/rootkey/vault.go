package rootkey

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/lacuna/lacuna/internal/settings"
)

// vault is a key of a Transit engine. Its version 1 is never used, so a higher
// one shows that the key is taken.
type vault struct {
	client     *http.Client
	address    *url.URL
	mount, key string
}

var vaultPath = regexp.MustCompile(`^(\w[\w.-]*/)+\w[\w.-]*$`)

func openVault(where string) (Root, error) {
	if !vaultPath.MatchString(where) {
		return nil, errors.New("a root key in Vault must be vault://MOUNT/KEY, such as vault://transit/lacuna")
	}
	address, err := url.Parse(os.Getenv("VAULT_ADDR"))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("a root key in Vault needs VAULT_ADDR, such as https://vault.example.com:8200")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if file := os.Getenv("VAULT_CACERT"); file != "" {
		pem, err := os.ReadFile(file)
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.Join(errors.New("VAULT_CACERT must name a PEM file of certificates"), err)
		}
	}
	// A standby forwards requests by itself. Following a redirect would hand the token to another host.
	client := &http.Client{Transport: transport, Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &vault{client, address, path.Dir(where), path.Base(where)}, nil
}

// vaultData has the fields that lacuna reads of any reply.
type vaultData struct {
	Latest       int64  `json:"latest_version"`
	MinDecrypt   int64  `json:"min_decryption_version"`
	MinAvailable int64  `json:"min_available_version"`
	Exportable   bool   `json:"exportable"`
	Version      int64  `json:"key_version"`
	Ciphertext   string `json:"ciphertext"`
	Plaintext    []byte `json:"plaintext"`
}

type fields = map[string]any

// call posts in, or gets if that is nil. A key that does not exist reads as one with no versions.
func (v *vault) call(ctx context.Context, verb, suffix string, in fields) (vaultData, error) {
	var reply struct {
		Data   vaultData `json:"data"`
		Errors []string  `json:"errors"`
	}
	// The token is read each time, as an agent replaces the file when it expires.
	token, err := settings.Secret("VAULT_TOKEN")
	if err != nil {
		return reply.Data, err
	}
	method, body := http.MethodGet, []byte(nil)
	if in != nil {
		method = http.MethodPost
		if body, err = json.Marshal(in); err != nil {
			return reply.Data, err
		}
	}
	route := path.Join(v.mount, verb, v.key, suffix)
	req, err := http.NewRequestWithContext(ctx, method, v.address.JoinPath("v1", route).String(), bytes.NewReader(body))
	if err != nil {
		return reply.Data, err
	}
	for header, value := range map[string]string{"X-Vault-Token": token, "X-Vault-Namespace": os.Getenv("VAULT_NAMESPACE"), "X-Vault-Request": "true"} {
		if value != "" {
			req.Header.Set(header, value)
		}
	}
	resp, err := v.client.Do(req)
	if err != nil {
		return reply.Data, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(io.LimitReader(resp.Body, 8<<20)).Decode(&reply)
	switch status := resp.StatusCode; {
	case status == http.StatusNoContent, err == nil && status == http.StatusOK,
		err == nil && status == http.StatusNotFound && in == nil && len(reply.Errors) == 0:
		return reply.Data, nil
	case status == http.StatusForbidden:
		return reply.Data, fmt.Errorf("%s: Vault denies it; check VAULT_TOKEN and its policy", route)
	}
	return reply.Data, fmt.Errorf("%s: Vault answers %s: %s", route, resp.Status, strings.Join(reply.Errors, "; "))
}

func (v *vault) Used(ctx context.Context) (bool, error) {
	key, err := v.call(ctx, "keys", "", nil)
	return key.Latest > 1, err
}

func (v *vault) Add(ctx context.Context, secret []byte) (int64, string, error) {
	key, err := v.call(ctx, "keys", "", nil)
	if err == nil && key.Exportable {
		err = fmt.Errorf("the key %s in Vault is exportable, so destroying it would prove nothing; name one that is not", v.key)
	} else if err == nil && key.Latest == 0 {
		_, err = v.call(ctx, "keys", "", fields{"type": "aes256-gcm96"})
	}
	if err == nil {
		_, err = v.call(ctx, "keys", "rotate", fields{})
	}
	if err != nil {
		return 0, "", err
	}
	sealed, err := v.call(ctx, "encrypt", "", fields{"plaintext": secret})
	return sealed.Version, sealed.Ciphertext, err
}

func (v *vault) Unwrap(ctx context.Context, _ int64, wrapped string) ([]byte, error) {
	opened, err := v.call(ctx, "decrypt", "", fields{"ciphertext": wrapped})
	return opened.Plaintext, err
}

// DestroyBefore trims the key. Raising its minimum versions, which Vault wants
// first, only hides the old ones and can be undone.
func (v *vault) DestroyBefore(ctx context.Context, version int64) error {
	key, err := v.call(ctx, "keys", "", nil)
	if err != nil || key.MinAvailable >= version {
		return err
	}
	least := max(version, key.MinDecrypt)
	if _, err := v.call(ctx, "keys", "config", fields{"min_decryption_version": least, "min_encryption_version": least}); err != nil {
		return err
	}
	if _, err := v.call(ctx, "keys", "trim", fields{"min_available_version": version}); err != nil {
		return err
	}
	if key, err = v.call(ctx, "keys", "", nil); err == nil && key.MinAvailable < version {
		err = fmt.Errorf("the key %s in Vault still has versions below %d after a trim", v.key, version)
	}
	return err
}
