package fs

import (
	"strconv"
	"strings"
	"syscall"
)

// A signalSet has bit n-1 set for signal n.
type signalSet uint64

func setOf(signals ...syscall.Signal) (set signalSet) {
	for _, signal := range signals {
		set |= 1 << (signal - 1)
	}
	return set
}

// harmless are the signals that by default are ignored, or only stop a process.
var harmless = setOf(
	syscall.SIGCHLD, syscall.SIGCONT, syscall.SIGURG, syscall.SIGWINCH,
	syscall.SIGSTOP, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU,
)

// endsWait reports whether a thread, given its /proc/PID/status, is about to
// get Ctrl-C or a signal that ends it. An empty status says no.
func endsWait(status string) bool {
	field := func(name string) signalSet {
		_, rest, _ := strings.Cut(status, "\n"+name+":\t")
		digits, _, _ := strings.Cut(rest, "\n")
		set, _ := strconv.ParseUint(digits[max(0, len(digits)-16):], 16, 64) // MIPS has 128 signals
		return signalSet(set)
	}
	pending := field("SigPnd") | field("ShdPnd")
	due := pending &^ field("SigBlk") &^ field("SigIgn")
	fatal := due &^ field("SigCgt") &^ harmless
	return fatal != 0 || due&setOf(syscall.SIGINT) != 0
}
