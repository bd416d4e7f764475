package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// An output is a file that a command is about to fill. Opening it first shows
// that it can be written before anything is done that cannot be undone.
type output struct {
	*os.File
	made, regular bool
}

// openOutput never overwrites: the file may be the only copy of a receipt.
func openOutput(path string) (*output, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		return &output{File: f, made: true, regular: true}, nil
	}
	if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() && info.Size() > 0 {
		return nil, fmt.Errorf("%s already exists; move it, or give another name", path)
	}
	if f, err = os.OpenFile(path, os.O_WRONLY, 0); err != nil {
		return nil, err
	}
	return &output{File: f, regular: info.Mode().IsRegular()}, nil
}

// keep adds data to the file and makes it durable.
func (o *output) keep(data []byte) error {
	_, err := o.Write(data)
	if err == nil && o.regular {
		err = o.Sync()
	}
	if err == nil {
		err = o.Close()
	}
	if err == nil {
		o.File = nil
	}
	return err
}

// discard undoes openOutput, unless the file was kept. Half a file must not pass for a whole one.
func (o *output) discard() {
	if o == nil || o.File == nil {
		return
	}
	_ = o.Truncate(0)
	_ = o.Close()
	if o.made {
		_ = os.Remove(o.Name())
	}
}

// saveFile writes a new file.
func saveFile(path string, data []byte) error {
	o, err := openOutput(path)
	if err != nil {
		return err
	}
	defer o.discard()
	return o.keep(data)
}
