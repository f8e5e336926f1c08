package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func rmCommand() *cobra.Command {
	server := serverFlags{device: "auto"} // a name is on no device
	cmd := &cobra.Command{
		Use:               "rm NAME...",
		Short:             "Remove names; programs that hold their values keep them",
		Example:           "  atrium rm weights grid",
		Args:              takes("NAME..."),
		ValidArgsFunction: server.offerNames,
		RunE: func(cmd *cobra.Command, names []string) error {
			c, err := server.join(cmd.Context(), "rm")
			if err != nil {
				return err
			}
			defer c.Close()
			for _, name := range names {
				err = errors.Join(err, c.Remove(name))
			}
			return err
		},
	}
	server.registerSocket(cmd)
	return cmd
}
