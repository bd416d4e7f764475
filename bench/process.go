package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// exec runs a program to its end.
func (r *run) exec(name string, args ...string) error {
	if out, err := exec.CommandContext(r.ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, out)
	}
	return nil
}

// A process is a server that this run started.
type process struct {
	cmd   *exec.Cmd
	ended chan struct{}
}

// serve starts a server, and waits until ready returns nil.
func (r *run) serve(cmd *exec.Cmd, ready func() error) (*process, error) {
	output, err := os.CreateTemp(r.scratch, "output")
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr, cmd.Dir = output, output, r.scratch
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd, make(chan struct{})}
	r.processes = append(r.processes, p)
	go func() {
		_ = cmd.Wait()
		close(p.ended)
	}()
	for ready() != nil {
		select {
		case <-r.ctx.Done():
			return nil, r.ctx.Err()
		case <-p.ended:
			said, _ := os.ReadFile(output.Name())
			return nil, fmt.Errorf("%s ended before it was ready:\n%s", filepath.Base(cmd.Path), said)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return p, nil
}

func (p *process) stop() {
	_ = p.cmd.Process.Signal(os.Interrupt) // fails if it has ended
	<-p.ended
}

func freePort() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), l.Close()
}
