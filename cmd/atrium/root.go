package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/atrium-gpu/atrium/internal/buildinfo"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "atrium",
		Short:         "Share one GPU among many processes, and simulate robot sensors on it",
		Example:       "  atrium demo --out out",
		Version:       buildinfo.Version(),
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

// refuseUnknownTopics makes an unknown word after help or completion wrong usage.
// Left alone, cobra prints its help and succeeds.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, args []string) error {
		_, _, err := root.Find(args)
		return err
	}
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.RunE = func(*cobra.Command, []string) error {
		return usagef("name a shell: bash, zsh, fish or powershell")
	}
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
