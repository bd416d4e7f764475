package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// binary is the program under test, installed outside the checkout.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "lacuna-bin")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "lacuna")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, out))
	}
	m.Run()
}

// freshEnv is the environment of a new user whose home is dir: offline, with
// no model and no store, and in a zone that is not UTC.
func freshEnv(dir string) []string {
	return []string{
		"PATH=" + filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"SYSTEMROOT=" + os.Getenv("SYSTEMROOT"),
		"HOME=" + dir,
		"XDG_DATA_HOME=" + filepath.Join(dir, "share"),
		"XDG_CACHE_HOME=" + filepath.Join(dir, "cache"),
		"HF_HUB_OFFLINE=1",
		"TZ=Pacific/Auckland",
	}
}

// A user runs the binary in a folder of their own.
type user struct {
	*testing.T
	dir string
	env []string
}

func newUser(t *testing.T) *user {
	dir := t.TempDir()
	return &user{t, dir, freshEnv(dir)}
}

func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

// try returns a command's standard output, and its standard error in the error.
func (u *user) try(args ...string) (string, error) {
	out, err := u.command(args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("lacuna %q: %w: %s", args, err, exit.Stderr)
	}
	return string(out), err
}

func (u *user) run(args ...string) string {
	u.Helper()
	out, err := u.try(args...)
	if err != nil {
		u.Fatal(err)
	}
	return strings.TrimSuffix(out, "\n")
}

// decode runs a command with --json.
func decode[T any](u *user, args ...string) (v T) {
	u.Helper()
	if err := json.Unmarshal([]byte(u.run(append(args, "--json")...)), &v); err != nil {
		u.Fatal(err)
	}
	return v
}

func (u *user) write(name, content string) {
	u.Helper()
	path := filepath.Join(u.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		u.Fatal(err)
	}
}

func (u *user) read(name string) string {
	u.Helper()
	data, err := os.ReadFile(filepath.Join(u.dir, name))
	if err != nil {
		u.Fatal(err)
	}
	return string(data)
}

// serve starts a server on a free port, until the test ends.
func (u *user) serve(args ...string) *process {
	u.Helper()
	s, err := startServer(u.command(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...))
	if err != nil {
		u.Fatal(err)
	}
	u.Cleanup(s.kill)
	return s
}

// A process is a running lacuna serve.
type process struct {
	cmd    *exec.Cmd
	url    string
	stdout string       // up to the line that gives the address
	stderr bytes.Buffer // to be read only once it has ended
}

func startServer(cmd *exec.Cmd) (*process, error) {
	s := &process{cmd: cmd}
	cmd.Stderr = &s.stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		s.stdout += lines.Text() + "\n"
		if url, ok := strings.CutPrefix(lines.Text(), "listening on "); ok {
			s.url = url
			return s, nil
		}
	}
	return nil, errors.Join(io.ErrUnexpectedEOF, cmd.Wait(), errors.New(s.stderr.String()))
}

// stop returns nil if SIGTERM ends the server with exit code 0.
func (s *process) stop() error {
	if err := s.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return s.cmd.Wait()
}

func (s *process) kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}
