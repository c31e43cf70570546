package main

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

// generateCommand prints files for the packages, from the same definitions as the help.
func generateCommand() *cli.Command {
	return &cli.Command{
		Name: "generate", ArgsUsage: "man|fish", Hidden: true,
		Action: func(c *cli.Context) (err error) {
			var text string
			switch c.Args().First() {
			case "man":
				text, err = c.App.ToManWithSection(1)
			case "fish":
				text, err = c.App.ToFishCompletion()
			default:
				return usagef("choose man or fish")
			}
			fmt.Print(text)
			return err
		},
	}
}
