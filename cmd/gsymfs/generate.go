package main

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

// generateCommand prints files for the packages, from the same definitions as the help.
func generateCommand() *cli.Command {
	return &cli.Command{
		Name: "generate", ArgsUsage: "man|fish", Hidden: true,
		Action: generate,
	}
}

func generate(c *cli.Context) error {
	var text string
	var err error
	switch c.Args().First() {
	case "man":
		text, err = c.App.ToManWithSection(1)
	case "fish":
		text, err = c.App.ToFishCompletion()
	default:
		return usagef("choose man or fish")
	}
	if err != nil {
		return err
	}
	fmt.Print(text)
	return nil
}
