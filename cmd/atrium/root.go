package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "atrium",
		Short:         "Share one GPU among many processes, and simulate robot sensors on it",
		Example:       "  atrium demo --out out",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		versionCommand(),
		genCommand(),
		topCommand(),
		putCommand(),
		getCommand(),
		lsCommand(),
		rmCommand(),
		demoCommand(),
		runCommand(),
		senseCommand(),
		benchCommand(),
		doctorCommand(),
		serveCommand(),
		networkCommand(),
		statusCommand(),
		sceneCommand(),
	// commands
	)
	return root
}

// A usageError is a mistake in the command line. It exits with status 2.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// markStart returns a flag that is set when a command begins to run. Any error
// before that comes from parsing the command line.
func markStart(root *cobra.Command) *bool {
	started := new(bool)
	var wrap func(*cobra.Command)
	wrap = func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				*started = true
				return run(cmd, args)
			}
		}
		for _, sub := range cmd.Commands() {
			wrap(sub)
		}
	}
	wrap(root)
	return started
}
