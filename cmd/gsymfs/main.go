// Gsymfs turns code addresses into functions, source lines and inline frames,
// through a file system and from the command line. Run "gsymfs help" for usage.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/standin"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// The exit statuses, which scripts depend on.
const (
	exitDone   = 0
	exitFailed = 1 // or no answer
	exitUsage  = 2
)

// version is set by the linker in a packaged build.
var version string

func main() { os.Exit(run(os.Args)) }

func run(args []string) int {
	app := newApp()
	args, err := normalize(app, args)
	if err == nil {
		err = app.Run(args)
	}
	_, isUsage := errors.AsType[usageError](err)
	status, isReported := errors.AsType[reported](err)
	switch {
	case err == nil:
		return exitDone
	case isReported:
		return int(status)
	case isUsage || errors.Is(err, standin.ErrUsage) || errors.Is(err, symbolizer.ErrBadURL):
		complain("%v (see --help)", err)
		return exitUsage
	}
	complain("%v", err)
	return exitFailed
}

// reported is the exit status of a command that has already said all there is to say.
type reported int

func (r reported) Error() string { return fmt.Sprint("exit status ", int(r)) }

type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// complain writes one line to standard error, whatever the names in it hold.
func complain(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "gsymfs:", names.Text(fmt.Sprintf(format, args...)))
}

// about says which file an error concerns, once.
func about(path string, err error) error {
	if failure, ok := errors.AsType[*symbolizer.Error](err); ok {
		err = failure.Err
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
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

The exit status is 0 when done, 1 for no answer or a failure, and 2 for wrong usage.`,
		Version: versionText(),
		Commands: []*cli.Command{
			mountCommand(), unmountCommand(), convertCommand(), lookupCommand(), dumpCommand(), verifyCommand(),
			symbolizeCommand(), addr2lineCommand(), symbolizerCommand(), linksCommand(), warmCommand(), cacheCommand(),
			generateCommand(),
		},
		EnableBashCompletion:      true,
		DisableSliceFlagSeparator: true, // a path may hold a comma
		OnUsageError:              onUsageError,
		ExitErrHandler:            func(*cli.Context, error) {}, // run chooses the status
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
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// arguments returns a command's arguments if there are between least and most.
func arguments(c *cli.Context, least, most int) ([]string, error) {
	if n := c.NArg(); n < least || n > most {
		return nil, usagef("usage: %s", strings.TrimSpace(c.Command.HelpName+" "+c.Command.ArgsUsage))
	}
	return c.Args().Slice(), nil
}
