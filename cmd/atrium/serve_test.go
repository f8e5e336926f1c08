package main

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/atrium-gpu/atrium"
	"github.com/atrium-gpu/atrium/internal/testenv"
	"github.com/atrium-gpu/atrium/internal/testkernels"
)

// startServer returns a server and a client of it.
func startServer(t *testing.T, socket string) (*exec.Cmd, *atrium.Client) {
	t.Helper()
	cmd := exec.Command("atrium", "serve", "--device", "emulated", "--socket", socket, "--drain", "1m")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		c, err := join(socket)
		if err == nil {
			t.Cleanup(func() { c.Close() })
			return cmd, c
		}
		if !errors.Is(err, atrium.ErrNoServer) || time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func join(socket string) (*atrium.Client, error) {
	return atrium.OpenWith(context.Background(), atrium.Options{Socket: socket, Device: "auto", RequireServer: true})
}

func TestServeStartsOverAStaleSocketAndDrains(t *testing.T) {
	testenv.Tool(t, "cc")
	socket := filepath.Join(t.TempDir(), strings.Repeat("longer-than-an-address-", 6), "atrium.sock")
	killed, c := startServer(t, socket)
	_ = killed.Process.Kill()
	_ = killed.Wait()
	c.Close()

	server, c := startServer(t, socket)
	b, err := atrium.Make[uint32](c, 2)
	f, other := c.NewFlow()
	if err := errors.Join(err, other); err != nil {
		t.Fatal(err)
	}
	for range 10 {
		err = errors.Join(err, testkernels.LaunchSpin(f, 1, 20_000_000, b.Slice()))
	}
	if err := errors.Join(err, server.Process.Signal(syscall.SIGTERM)); err != nil {
		t.Fatal(err)
	}
	for err == nil {
		var late *atrium.Client
		if late, err = join(socket); err == nil {
			late.Close()
		}
	}
	if !strings.Contains(err.Error(), "stopping") {
		t.Errorf("a late client got %v", err)
	}
	if err := f.Wait(context.Background()); err != nil || b.Slice()[0] != 10 {
		t.Errorf("%d of 10 launches ran: %v", b.Slice()[0], err)
	}
	c.Close()
	if err := server.Wait(); err != nil {
		t.Errorf("the server ended with %v", err)
	}
}
