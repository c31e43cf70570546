package convert

import "runtime/debug"

// TuneProcess suits the garbage collector to a process that does one conversion
// and exits. Nearly all that a conversion allocates lives until its end.
func TuneProcess() { debug.SetGCPercent(200) }
