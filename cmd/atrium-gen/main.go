// Command atrium-gen is "atrium gen" alone. It imports no package that has
// kernels, so it builds even while their launchers are missing or stale:
//
//	//go:generate go run github.com/atrium-gpu/atrium/cmd/atrium-gen
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/atrium-gpu/atrium/internal/compiler"
)

func main() {
	options := compiler.Options{Warnings: os.Stderr}
	flag.BoolVar(&options.Check, "check", false, "write nothing, and fail if a generated file is out of date")
	flag.StringVar(&options.Header, "header", "", "write only this CUDA C++ header `file`, of the package's exports (default package: scene)")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: atrium-gen [--check] [--header FILE] [PACKAGES]")
		flag.PrintDefaults()
	}
	flag.Parse()
	options.Packages = flag.Args()
	if err := compiler.Run(context.Background(), options); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
