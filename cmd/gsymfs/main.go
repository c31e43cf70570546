// Gsymfs turns code addresses into functions, source lines and inline frames,
// through a file system and from the command line. Run "gsymfs help" for usage.
package main

import (
	"os"
	"runtime/debug"

	"github.com/urfave/cli/v2"
)

// version is set by the linker in a packaged build.
var version string

func main() { os.Exit(report(run(os.Args))) }

func run(args []string) error {
	app := newApp()
	args, err := normalize(app, throughLink(args))
	if err != nil {
		return err
	}
	return app.Run(args)
}

func newApp() *cli.App {
	app := &cli.App{
		Name:      "gsymfs",
		Usage:     "turn code addresses into functions, lines and inline frames",
		UsageText: "gsymfs COMMAND [FLAG...] [ARGUMENT...]",
		Description: `Mount a folder of binaries, and read frames from it:

   gsymfs mount --daemon ./build /mnt/syms
   cat /mnt/syms/app/lookup/0x4010a0

Or ask without a mount:

   gsymfs lookup ./build/app 0x4010a0
   gsymfs symbolize ./build < crash.log
   gsymfs backtrace core.1234 ./build

The exit status is 0 when done, 1 for no answer or a failure, and 2 for wrong usage.`,
		Version: versionText(),
		Commands: []*cli.Command{
			mountCommand(), unmountCommand(), convertCommand(), lookupCommand(), dumpCommand(), verifyCommand(),
			symbolizeCommand(), backtraceCommand(), addr2lineCommand(), symbolizerCommand(), llvmAddr2lineCommand(),
			linksCommand(), warmCommand(), cacheCommand(), generateCommand(),
		},
		EnableBashCompletion:      true,
		DisableSliceFlagSeparator: true, // a path may hold a comma
		OnUsageError:              onUsageError,
		ExitErrHandler:            func(*cli.Context, error) {}, // report chooses the status
	}
	setUsageRules(app.Commands)
	return app
}

func setUsageRules(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError = onUsageError
		command.HideHelpCommand = true // or an argument spelled "h" or "help" would print help
		setUsageRules(command.Subcommands)
	}
}

func onUsageError(_ *cli.Context, err error, _ bool) error { return usageError{err} }

func versionText() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
}
