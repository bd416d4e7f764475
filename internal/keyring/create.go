package keyring

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

const (
	ringFile    = "keyring"
	signingFile = "signing.key"
)

// Create makes the signing key and the empty keyring of a new store in dir.
// The keyring comes last, so a crash leaves either both or no keyring.
func Create(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	name := "lacuna-" + strings.ToLower(rand.Text()[:16])
	signing, _, err := note.GenerateKey(rand.Reader, name)
	if err != nil {
		return err
	}
	if err := writeDurably(dir, signingFile, []byte(signing+"\n")); err != nil {
		return err
	}
	header := newSlot(kindHeader, magic, []byte(name))
	if err := writeDurably(dir, ringFile, header[:]); err != nil {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func readSigningKey(dir string) (string, error) {
	b, err := os.ReadFile(filepath.Join(dir, signingFile))
	if errors.Is(err, os.ErrNotExist) {
		// Not wrapped: a keyring without its signing key is damaged, not absent.
		return "", fmt.Errorf("%s is missing", signingFile)
	}
	return strings.TrimSpace(string(b)), err
}

func writeDurably(dir, name string, data []byte) error {
	temp := filepath.Join(dir, name+".new")
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp, filepath.Join(dir, name)); err != nil {
		return err
	}
	return syncDir(dir)
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" { // cannot sync a folder, and journals its entries
		return nil
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
