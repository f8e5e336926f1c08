package model

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/atrium-gpu/atrium/internal/display"
)

// xacroTimeout ends a macro that never stops expanding.
const xacroTimeout = 2 * time.Minute

// xacroIndex stands in for ROS 2's index of packages, which xacro asks for $(find).
//
//go:embed xacro_index.py
var xacroIndex []byte

// isXacro reports whether a robot's file has macros to expand, whatever it is called.
func isXacro(path string, root *element, data []byte) bool {
	var hasMacros func(e *element) bool
	hasMacros = func(e *element) bool {
		return strings.HasPrefix(e.name, "xacro:") || slices.ContainsFunc(e.children, hasMacros)
	}
	return hasMacros(root) || strings.EqualFold(filepath.Ext(path), ".xacro") && bytes.IndexByte(data, '$') >= 0
}

// expandXacro returns the URDF that the user's xacro program makes of a file.
func (l *loader) expandXacro(path string) ([]byte, error) {
	if _, uploaded := l.files.(memory); uploaded {
		return nil, errors.New(`it has macros, and a server starts no program to expand them; send what "atrium scene pack" makes of it`)
	}
	program, err := exec.LookPath("xacro")
	if _, onDisk := l.files.(interface{ onDisk() }); err != nil || !onDisk {
		return nil, errors.New(`it has macros, and there is no xacro program to expand them; source your ROS installation, or run "pip install xacro"`)
	}
	scratch, err := os.MkdirTemp("", "atrium-xacro-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	env, err := xacroEnvironment(scratch, l.packages(path))
	if err != nil {
		return nil, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	arguments := []string{path}
	for _, name := range slices.Sorted(maps.Keys(l.xacroArgs)) {
		arguments = append(arguments, name+":="+l.xacroArgs[name])
	}
	ctx, cancel := context.WithTimeout(context.Background(), xacroTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, arguments...)
	var complaint bytes.Buffer
	cmd.Env, cmd.Stderr, cmd.WaitDelay = env, &complaint, time.Second
	urdf, err := cmd.Output()
	said := display.Text(strings.Join(strings.Fields(complaint.String()), " "))
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("xacro did not finish in %v", xacroTimeout)
	case err != nil:
		return nil, fmt.Errorf("xacro failed (%w): %s", err, said)
	case complaint.Len() > 0:
		l.warn(l.first, "xacro: %s", said)
	}
	l.warnOfUnknownArguments(path, func() []string {
		cmd := exec.CommandContext(ctx, program, append([]string{"--deps"}, arguments...)...)
		cmd.Env, cmd.WaitDelay = env, time.Second
		included, _ := cmd.Output() // it has just expanded the same file
		return strings.Fields(string(included))
	})
	if r, packing := l.files.(recorder); packing {
		r.expanded(urdf)
	}
	l.bytesLeft += bytesPerByte * int64(len(urdf))
	return urdf, nil
}

// warnOfUnknownArguments names those that no "$(arg NAME)" asks for, which xacro itself passes over.
func (l *loader) warnOfUnknownArguments(path string, included func() []string) {
	unknown := slices.Sorted(maps.Keys(l.xacroArgs))
	strike := func(files ...string) {
		for _, file := range files {
			data, err := os.ReadFile(file)
			unknown = slices.DeleteFunc(unknown, func(name string) bool {
				return err != nil || bytes.Contains(data, []byte("arg "+name+")")) || bytes.Contains(data, []byte("arg('"+name+"')"))
			})
		}
	}
	if strike(path); len(unknown) > 0 {
		strike(included()...)
	}
	for _, name := range unknown {
		l.warn(l.first, "xacro's argument %.80q is not used by this file or those that it includes", name)
	}
}

// xacroEnvironment returns an environment in which $(find) gives the same folders as package://.
func xacroEnvironment(scratch string, packages map[string]string) ([]string, error) {
	folders := map[string]string{}
	var manifests []string
	for name, folder := range packages {
		folder, err := filepath.Abs(folder)
		if err != nil {
			return nil, err
		}
		folders[name] = folder
		if _, err := os.Stat(filepath.Join(folder, "package.xml")); err == nil {
			manifests = append(manifests, folder)
		}
	}
	slices.Sort(manifests)
	index, err := json.Marshal(folders)
	module := filepath.Join(scratch, "ament_index_python")
	err = errors.Join(err, os.Mkdir(module, 0o700),
		os.WriteFile(filepath.Join(module, "__init__.py"), []byte("from .packages import *\n"), 0o600),
		os.WriteFile(filepath.Join(module, "packages.py"), xacroIndex, 0o600),
		os.WriteFile(filepath.Join(module, "packages.json"), index, 0o600))
	list := func(paths ...string) string {
		return strings.Trim(strings.Join(paths, string(filepath.ListSeparator)), string(filepath.ListSeparator))
	}
	return append(os.Environ(),
		"PYTHONPATH="+list(scratch, os.Getenv("PYTHONPATH")),
		"ROS_PACKAGE_PATH="+list(os.Getenv("ROS_PACKAGE_PATH"), list(manifests...)), // for the xacro of ROS 1
	), err
}
