package child

import (
	"errors"

	"github.com/gsymfs/gsymfs/internal/shortage"
)

// An encodedError is an error on its way from a child to its parent.
type encodedError struct {
	Text     string
	Matches  []int // indexes into the task's Errors
	Shortage bool
}

// encodeError returns nil for nil.
func encodeError(err error, known []error) *encodedError {
	if err == nil {
		return nil
	}
	e := &encodedError{Text: err.Error()}
	for i, target := range known {
		if errors.Is(err, target) {
			e.Matches = append(e.Matches, i)
		}
	}
	// Some libraries, badger among them, keep only the text of an error's cause.
	e.Shortage = shortage.Is(err) || shortage.In(e.Text)
	return e
}

// decode undoes encodeError.
func (e *encodedError) decode(known []error) error {
	if e == nil {
		return nil
	}
	err := &childError{text: e.Text}
	for _, i := range e.Matches {
		err.wrapped = append(err.wrapped, known[i])
	}
	if e.Shortage {
		err.wrapped = append(err.wrapped, shortage.ErrReported)
	}
	return err
}

// A childError has a child's own words, and wraps errors without adding theirs.
type childError struct {
	text    string
	wrapped []error
}

func (e *childError) Error() string   { return e.text }
func (e *childError) Unwrap() []error { return e.wrapped }
