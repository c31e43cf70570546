package integration

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

// A client that waits for each reply before it sends more must not be left waiting for a buffer to fill.
func TestPipesAnswerAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	call := w.buildApp()

	// perf has probed and asked this way since 6.4.
	const miss = "0x0000000000000000\n??\n??:0\n"
	hit := fmt.Sprintf("0x%016x\n%s\n", w.number(call), strings.ReplaceAll(appFrames, "\t", "\n"))
	w.converse("gsymfs addr2line -e src/app -a -i -f", []exchange{
		{",\n", miss},
		{strings.TrimPrefix(call, "0x") + "\n,\n", hit + miss},
	})

	w.converse("gsymfs lookup src/app", []exchange{
		{call + "\n", prefixLines(call+"\t", appFrames) + "\n"},
		{"work+0\n", "0x"},
	})

	stackLine := "#0 0x1  (src/app+" + call + ")\n"
	w.converse("gsymfs symbolize", []exchange{
		{"no newline yet", "no newline yet"},
		{"\n" + stackLine, "\n" + stackLine + prefixLines("\t", appFrames) + "\n"},
	})
}

type exchange struct{ request, reply string }

// converse sends each request to a command, and waits for its reply before it sends the next.
func (w *world) converse(command string, exchanges []exchange) {
	w.t.Helper()
	cmd := w.Command(command)
	in, err := cmd.StdinPipe()
	w.check(err)
	defer in.Close()
	out, err := cmd.StdoutPipe()
	w.check(err)
	w.check(cmd.Start())

	for _, e := range exchanges {
		_, err := io.WriteString(in, e.request)
		w.check(err)
		reply := make([]byte, len(e.reply))
		n, err := io.ReadFull(out, reply)
		if string(reply[:n]) != e.reply {
			w.t.Errorf("%s answered %q with %q and error %v, want %q", command, e.request, reply[:n], err, e.reply)
		}
	}
	w.check(in.Close())
	w.check(cmd.Wait())
}
