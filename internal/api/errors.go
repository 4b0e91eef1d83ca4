package api

import "errors"

// The kinds of failure that are a request's own fault.
var (
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("not possible now")
)

// Mark makes errors.Is find the kind in an error, and leaves its text as it is. It passes nil on.
func Mark(kind, err error) error {
	if err == nil {
		return nil
	}
	return marked{kind, err}
}

type marked struct {
	kind error
	error
}

func (m marked) Unwrap() []error { return []error{m.kind, m.error} }
