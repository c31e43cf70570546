package standin

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/batch"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A replyFunc appends the reply to one request. It is called on several cores at once.
type replyFunc func(w *worker, out []byte, request string) []byte

// serve replies to each argument, or else to each line of input.
func (t *tool) serve(reply replyFunc) error {
	replies := newBatch(t, func(w *worker, out []byte, line string) []byte {
		return reply(w, out, strings.TrimSpace(line))
	})
	if t.flags.NArg() > 0 {
		return replies.Answer(t.flags.Args())
	}
	return batch.AnswerLines(replies, t.In, math.MaxInt)
}

// newBatch returns an engine that writes to the tool's streams.
func newBatch[Request any](t *tool, reply func(w *worker, out []byte, request Request) []byte) *batch.Engine[Request] {
	return &batch.Engine[Request]{
		NewResponder: func() batch.Responder[Request] {
			var replies *batch.Replies
			w := &worker{report: func(err error) { replies.Warn(err) }}
			return func(out *batch.Replies, request Request) {
				replies = out
				out.Text = reply(w, out.Text, request)
			}
		},
		Out:        t.Out,
		BeforeBulk: func() { t.engine.ExpectMany() },
		Warn:       t.warn,
	}
}

func (t *tool) warn(err error) { fmt.Fprintf(t.Err, "%s: %s\n", t.name, names.Text(err.Error())) }

// A worker is what one core keeps from request to request.
type worker struct {
	report func(warning error)
	answer symbolizer.Answer

	// The latest request's module, which is nearly always the next one's too.
	moduleName string
	module     *module
}

// lookUp returns the frames at a link-time address, or none. They last until the next call.
func (w *worker) lookUp(m *module, path string, address uint64) stack {
	err := m.lookupInto(&w.answer, address)
	if err == nil {
		return stack{frames: w.answer.Frames, plain: w.answer.IsPlain()}
	}
	if failure, ok := errors.AsType[*symbolizer.Error](err); ok {
		err = failure.Err // without its own spelling of the path
	}
	if !errors.Is(err, symbolizer.ErrNotFound) {
		w.warn(path, err)
	}
	return stack{}
}

func (w *worker) warn(path string, err error) { w.report(fmt.Errorf("%s: %w", path, err)) }
