package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/lacuna/lacuna/api"
	"github.com/lacuna/lacuna/receipt"
)

func verifyCommand(a *app) *cobra.Command {
	var key, salt, saltFile string
	var subjects []string
	cmd := &cobra.Command{
		Use:   "verify RECEIPT --verifier-key KEY",
		Short: "Check a receipt, offline",
		Long: `Check a receipt's signature and proofs with the store's public key alone. It
needs no server and no store, and fails if any byte was changed.

With --subject and the erasure's salt, also check that it was for that person.`,
		Example: `  lacuna verify ada.receipt --verifier-key "$(lacuna verifier-key)"`,
		Args:    needs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if (subjects == nil) != (salt+saltFile == "") {
				return wrongCallf("--subject and --salt or --salt-file need each other")
			}
			if saltFile != "" {
				if salt, err = readSalt(saltFile); err != nil {
					return err
				}
			}
			data, err := a.readFile(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			r, err := receipt.Verify(data, key)
			if err != nil {
				return err
			}
			for _, subject := range subjects {
				switch {
				case len(r.SubjectDigests) == 0:
					return errors.New("the receipt is genuine, but its erasure had no salt, so it names nobody")
				case !r.Names(subject, salt):
					return fmt.Errorf("the receipt is genuine, but with this salt it does not name %q", subject)
				}
			}
			return a.printVerified(r, subjects)
		},
	}
	f := cmd.Flags()
	f.StringVar(&key, "verifier-key", "", "the store's public `key`, from lacuna verifier-key")
	f.StringArrayVar(&subjects, "subject", nil, "check that the erasure was for this `person` (repeat for more)")
	f.StringVar(&salt, "salt", "", "the `string` that the erasure was salted with")
	f.StringVar(&saltFile, "salt-file", "", "read the salt from this `file`")
	_ = cmd.MarkFlagRequired("verifier-key")
	cmd.MarkFlagsMutuallyExclusive("salt", "salt-file")
	return cmd
}

func (a *app) printVerified(r *receipt.Receipt, subjects []string) error {
	// A receipt's JSON is its erasure's.
	var e api.Erasure
	data, err := json.Marshal(r)
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	if err != nil {
		return err
	}
	return a.report(struct {
		Verified bool     `json:"verified"`
		Subjects []string `json:"subjects,omitzero"`
		*receipt.Receipt
	}{true, subjects, r}, func() {
		a.out.printf("%s ", a.out.paint(green, "The receipt is genuine."))
		a.out.erasure(e)
		a.out.ids("subject", subjects)
	})
}

// readFile reads a file, or standard input if path is "-".
func (a *app) readFile(ctx context.Context, path string) ([]byte, error) {
	return await(ctx, func() ([]byte, error) {
		if path == "-" {
			return io.ReadAll(a.in)
		}
		return os.ReadFile(path)
	})
}
