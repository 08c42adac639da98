package api

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"brine/internal/codec"
	"brine/internal/value"
)

const (
	// smallBody is the most that a login may send, and the most that needs no room among the large bodies.
	smallBody = 64 << 10
	// largeAtOnce is how many bodies of the greatest size fit in that room.
	largeAtOnce = 4
)

// body is what a request sent.
type body struct {
	text string
	data any
}

func isSmall(r *http.Request) bool { return r.ContentLength >= 0 && r.ContentLength <= smallBody }

func (s *Server) readBody(w http.ResponseWriter, r *http.Request, limit int64) (body, error) {
	limit = min(limit, s.rest.MaxBody)
	tooLarge := func() error {
		return problem(http.StatusRequestEntityTooLarge, "The body is larger than %d bytes.", limit)
	}
	if r.ContentLength > limit {
		return body{}, tooLarge()
	}
	var text strings.Builder
	_, err := io.CopyBuffer(&metered{Builder: &text, server: s, request: r.Context()}, http.MaxBytesReader(w, r.Body, limit), make([]byte, 4<<10))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return body{}, tooLarge()
	}
	if err != nil {
		return body{}, errors.Join(err, problem(http.StatusBadRequest, "The body did not arrive whole."))
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // or it would end a long job's request
	data, err := parseBody(r.Header.Get("Content-Type"), text.String())
	return body{text.String(), data}, err
}

// metered takes room for a large body as it arrives, so that announcing one reserves nothing.
type metered struct {
	*strings.Builder
	server  *Server
	request context.Context
	taken   int
}

func (m *metered) Write(p []byte) (int, error) {
	if m.Len()+len(p) > m.taken+smallBody {
		step := int64(m.Len() + len(p) - m.taken)
		m.taken += int(step)
		held := &m.server.largeBodies
		context.AfterFunc(m.request, func() { held.Add(-step) })
		if held.Add(step) > largeAtOnce*m.server.rest.MaxBody {
			return 0, problem(http.StatusServiceUnavailable, "Too many large requests are in hand. Try again.")
		}
	}
	return m.Builder.Write(p)
}

func parseBody(contentType, text string) (any, error) {
	if !utf8.ValidString(text) {
		return nil, problem(http.StatusBadRequest, "The body is not UTF-8: %v", codec.CheckUTF8(text))
	}
	if text = strings.TrimPrefix(text, "\ufeff"); strings.TrimSpace(text) == "" {
		return nil, nil
	}
	media, _, _ := mime.ParseMediaType(contentType)
	switch {
	case media == "application/x-www-form-urlencoded":
		return parseForm(text), nil
	case media == jsonType || strings.HasSuffix(media, "+json"):
		data, err := codec.LoadJSON(text)
		return data, invalidDocument("JSON", err)
	case media == yamlType || media == "text/yaml" || media == "application/yaml":
		data, err := codec.LoadPeersYAML(text)
		return data, invalidDocument("YAML", err)
	case media == "text/plain" || contentType == "":
		if data, err := codec.LoadJSON(text); err == nil {
			return data, nil
		}
		return text, nil
	}
	return nil, problem(http.StatusNotAcceptable, "Content type not supported")
}

func invalidDocument(format string, err error) error {
	if err == nil {
		return nil
	}
	return problem(http.StatusBadRequest, "Invalid %s document: %v", format, err)
}

// parseForm keeps the fields' order and forgives what Python's parse_qsl does, unlike url.ParseQuery.
func parseForm(text string) *value.Dict {
	unescape := func(part string) string {
		if plain, err := url.QueryUnescape(part); err == nil {
			return strings.ToValidUTF8(plain, "\ufffd")
		}
		return strings.ReplaceAll(part, "+", " ")
	}
	form := value.NewDict(0)
	for field := range strings.SplitSeq(strings.TrimRight(text, "\r\n"), "&") {
		name, escaped, _ := strings.Cut(field, "=")
		if escaped == "" {
			continue
		}
		name = unescape(name)
		var item any = unescape(escaped)
		if name == "arg" || name == "kwarg" {
			item = codec.ParseArg(item.(string))
		}
		if !form.Has(name) {
			form.Set(name, value.NewList(1))
		}
		form.List(name).Append(item)
	}
	for name := range form.Named() {
		if items := form.List(name); items.Len() == 1 && name != "arg" {
			form.Set(name, items.At(0))
		}
	}
	return form
}

// readChunks reads a body as Salt's lowstate: a list of mappings, or one alone.
func (s *Server) readChunks(w http.ResponseWriter, r *http.Request, limit int64) (chunks []*value.Dict, err error) {
	if err := checkAccept(r); err != nil {
		return nil, err
	}
	sent, err := s.readBody(w, r, limit)
	if err != nil {
		return nil, err
	}
	if alone, ok := sent.data.(*value.Dict); ok && alone.Len() > 0 {
		return []*value.Dict{alone}, nil
	}
	list, ok := sent.data.(*value.List)
	if !ok {
		return nil, problem(http.StatusBadRequest, "Lowstates must be a list")
	}
	for _, item := range list.Items() {
		chunk, ok := item.(*value.Dict)
		if !ok {
			return nil, problem(http.StatusBadRequest, "Each lowstate must be a mapping")
		}
		chunks = append(chunks, chunk)
	}
	return chunks, nil
}
