package api

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"brine/internal/auth"
	"brine/internal/client"
	"brine/internal/codec"
	"brine/internal/value"
)

const (
	jsonType = "application/json"
	yamlType = "application/x-yaml"
)

// statusError is a refusal of salt-api's own.
type statusError struct {
	status int
	text   string
}

func (e statusError) Error() string { return e.text }

func problem(status int, format string, args ...any) error {
	return statusError{status, fmt.Sprintf(format, args...)}
}

var errNotFound error = statusError{http.StatusNotFound, "Not found"}

// formatFor returns the type of reply that a request prefers, or "" if it accepts neither.
func formatFor(r *http.Request) (best string) {
	accept := strings.Join(r.Header.Values("Accept"), ",")
	if accept == "" {
		return jsonType
	}
	bestRank := 0.0
	for item := range strings.SplitSeq(accept, ",") {
		media, params, _ := mime.ParseMediaType(item)
		rank, err := strconv.ParseFloat(params["q"], 64)
		if err != nil {
			rank = 1
		}
		format := jsonType
		switch media {
		case jsonType:
		case yamlType, "application/yaml", "text/yaml":
			format = yamlType
		case "*/*", "application/*":
			rank *= 0.999 // a named type wins
		default:
			continue
		}
		if rank > bestRank {
			best, bestRank = format, rank
		}
	}
	return best
}

// checkAccept comes before any effect, whose result could otherwise not be told.
func checkAccept(r *http.Request) error {
	if formatFor(r) == "" {
		return problem(http.StatusNotAcceptable, "The Accept header must allow %s or %s.", jsonType, yamlType)
	}
	return nil
}

// reply always returns nil, for endpoints to return: nothing more can be said to a client that has left.
func reply(w http.ResponseWriter, r *http.Request, status int, data any) error {
	var body []byte
	format := jsonType
	if formatFor(r) == yamlType {
		format, body = yamlType, []byte(codec.DumpYAML(data, codec.YAMLOptions{SortKeys: true}))
	} else {
		body = codec.AppendJSON(nil, data, codec.JSONOptions{})
	}
	w.Header().Set("Content-Type", format)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Cache-Control", "private, no-store")
	w.WriteHeader(status)
	_ = write(w, body)
	return nil
}

// write gives up on a client that stops reading.
func write(w http.ResponseWriter, body []byte) error {
	for piece := range slices.Chunk(body, 1<<20) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(stallTimeout))
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func returning(items ...any) *value.Dict { return value.DictOf("return", value.ListOf(items...)) }

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	status, text := statusOf(err)
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Session")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "6")
	case http.StatusInternalServerError:
		s.log.Error("A request failed", "err", err)
	}
	_ = reply(w, r, status, value.DictOf("status", status, "return", text))
}

func statusOf(err error) (status int, text string) {
	if own, ok := errors.AsType[statusError](err); ok {
		return own.status, own.text
	}
	switch {
	case auth.Refused(err, auth.Unauthenticated), auth.Refused(err, auth.Forbidden):
		return http.StatusUnauthorized, err.Error()
	case auth.Refused(err, auth.Invalid):
		return http.StatusBadRequest, err.Error()
	case auth.Refused(err, auth.Throttled):
		return http.StatusTooManyRequests, err.Error()
	case auth.Refused(err, auth.Unavailable):
		return http.StatusServiceUnavailable, err.Error()
	case errors.Is(err, client.ErrMasterDown):
		return http.StatusServiceUnavailable, "Salt Master is not available."
	case errors.Is(err, client.ErrCutOff), errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable, "The request was cut short by a restart. What it started may still be running."
	}
	return http.StatusInternalServerError, err.Error()
}
