package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// inFolder returns a command that runs beside rig.yaml, which lasts as long as
// it is told, and finds no server but one that is started there.
func inFolder(t *testing.T, duration string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "ATRIUM_DEVICE=cpu", "ATRIUM_SOCKET="+socketOf(cmd))
	rig := fmt.Sprintf("scene: {box: [9, 9, 9]}\nduration: %s\nsensors: {name: a, type: camera, width: 2, height: 2}\n", duration)
	if err := os.WriteFile(filepath.Join(cmd.Dir, "rig.yaml"), []byte(rig), 0o666); err != nil {
		t.Fatal(err)
	}
	return cmd
}

func socketOf(cmd *exec.Cmd) string { return filepath.Join(cmd.Dir, "server", "atrium.sock") }

// catchHangUps starts children with SIGHUP at its default, even if the tests run under nohup.
func catchHangUps(t *testing.T) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP)
	t.Cleanup(func() { signal.Stop(caught) })
}

func closedPipe(t *testing.T) *os.File {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	t.Cleanup(func() { w.Close() })
	return w
}

// startRun returns once a run has written a frame.
func startRun(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if _, err := os.Stat(filepath.Join(cmd.Dir, "out/a/000001.png")); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func wantRun(t *testing.T, cmd *exec.Cmd, status string) {
	t.Helper()
	var run struct{ Status string }
	data, _ := os.ReadFile(filepath.Join(cmd.Dir, "out/run.json"))
	if err := json.Unmarshal(data, &run); err != nil || run.Status != status {
		t.Errorf("the run is %q, want %s: %v", run.Status, status, err)
	}
	if _, err := os.Stat(filepath.Join(cmd.Dir, "out/a.poses.csv")); err != nil {
		t.Error(err)
	}
}

// hangUp sends a burst of SIGHUP, as a lost terminal does, and waits for the process.
func hangUp(cmd *exec.Cmd) error {
	go func() {
		for start := time.Now(); time.Since(start) < 500*time.Millisecond && cmd.Process.Signal(syscall.SIGHUP) == nil; {
			time.Sleep(200 * time.Microsecond)
		}
	}()
	return cmd.Wait()
}

func TestHangUpsEndARunCleanly(t *testing.T) {
	catchHangUps(t)
	cmd := inFolder(t, "24h", "atrium", "run", "rig.yaml")
	startRun(t, cmd)
	if hangUp(cmd) == nil {
		t.Error("the run succeeded")
	}
	wantRun(t, cmd, "interrupted")
}

func TestALaterHangUpEndsACommandThatIsStuck(t *testing.T) {
	catchHangUps(t)
	cmd := inFolder(t, "1s", "atrium", "run", "pipe.yaml")
	pipe := filepath.Join(cmd.Dir, "pipe.yaml")
	if err := errors.Join(syscall.Mkfifo(pipe, 0o600), cmd.Start()); err != nil {
		t.Fatal(err)
	}
	writer, err := os.OpenFile(pipe, os.O_WRONLY, 0) // returns once the command reads, and gives it nothing
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	defer time.AfterFunc(time.Minute, func() { writer.Close() }).Stop()
	go func() {
		for cmd.Process.Signal(syscall.SIGHUP) == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}()
	if err := cmd.Wait(); err == nil || !strings.Contains(err.Error(), "hangup") {
		t.Errorf("it ended with %v", err)
	}
}

func TestARunUnderNohupGoesOn(t *testing.T) {
	cmd := inFolder(t, "1s\ntiming: free", "sh", "-c", "trap '' HUP; exec atrium run rig.yaml")
	startRun(t, cmd)
	if err := hangUp(cmd); err != nil {
		t.Error(err)
	}
	wantRun(t, cmd, "complete")
}

func TestAClosedPipeEndsOnlyCommandsThatAreThereToPrint(t *testing.T) {
	catchHangUps(t)
	serve := inFolder(t, "0.3s", "atrium", "serve", "--drain", "0")
	serve.Stderr = closedPipe(t)
	server, err := startServe(serve, socketOf(serve))
	if err != nil {
		t.Fatal(err)
	}
	defer server.stop(syscall.SIGKILL)
	client := func(line string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "atrium", strings.Fields(line)...)
		cmd.Dir, cmd.Env, cmd.Stdout = serve.Dir, serve.Env, closedPipe(t)
		return cmd
	}
	if err := os.WriteFile(filepath.Join(serve.Dir, "wall.obj"), []byte("v 5 -9 -9\nv 5 9 -9\nv 5 0 9\nf 1 2 3\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{"scene load wall wall.obj", "put text rig.yaml"} {
		cmd := client(line)
		if cmd.Stdout = nil; cmd.Run() != nil {
			t.Fatalf("%s: %v", line, cmd.ProcessState)
		}
	}

	for _, line := range []string{"run rig.yaml", "sense rig.yaml a --scene wall"} {
		cmd := client(line)
		if cmd.Stderr = cmd.Stdout; cmd.Run() != nil {
			t.Errorf("%s: %v", line, cmd.ProcessState)
		}
		wantRun(t, cmd, "complete")
	}
	for _, line := range []string{"ls", "get text -"} {
		cmd, said := client(line), new(strings.Builder)
		if cmd.Stderr = said; cmd.Run() == nil || cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGPIPE || said.Len() > 0 {
			t.Errorf("%s: %v: %s", line, cmd.ProcessState, said)
		}
	}
	if server.stop(syscall.SIGHUP); server.err != nil {
		t.Errorf("a hang-up ended the server with %v", server.err)
	}
}
