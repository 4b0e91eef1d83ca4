package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"edged/internal/api"
)

// maxBodyBytes is for all bodies but a model.
const maxBodyBytes = 16 << 10

// answer writes a call's result, or its failure, as JSON.
func answer[T any](call func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if result, err := call(r); err != nil {
			fail(w, err)
		} else {
			writeJSON(w, http.StatusOK, result)
		}
	}
}

func do(call func(*http.Request) error) http.HandlerFunc {
	return answer(func(r *http.Request) (api.Done, error) { return api.Done{}, call(r) })
}

// doWith reads a JSON body first.
func doWith[Body any](call func(*http.Request, Body) error) http.HandlerFunc {
	return do(func(r *http.Request) error {
		var body Body
		decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxBodyBytes))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&body); err != nil {
			return api.Mark(api.ErrInvalid, fmt.Errorf("the body is not the JSON that this call takes: %w", err))
		}
		return call(r, body)
	})
}

func picture(call func(*http.Request) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		jpeg, err := call(r)
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "image/jpeg")
		_, _ = w.Write(jpeg) // Fails only if the client has left.
	}
}

func number(r *http.Request, name string, otherwise uint64) (uint64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, api.Mark(api.ErrInvalid, fmt.Errorf("%s must be a whole number, not %q", name, text))
	}
	return n, nil
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	switch tooLarge, isTooLarge := errors.AsType[*http.MaxBytesError](err); {
	case isTooLarge:
		status, err = http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over the limit of %d KiB", tooLarge.Limit>>10)
	case errors.Is(err, api.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, api.ErrConflict):
		status = http.StatusConflict
	case errors.Is(err, api.ErrInvalid):
		status = http.StatusBadRequest
	}
	refuse(w, status, err.Error())
}

func refuse(w http.ResponseWriter, status int, reason string) {
	writeJSON(w, status, api.Failure{Error: reason})
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Fails only if the client has left.
}
