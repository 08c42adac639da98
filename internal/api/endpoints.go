package api

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"mime"
	"net/http"
	"time"

	"brine/internal/client"
	"brine/internal/value"
)

func (s *Server) welcome(w http.ResponseWriter, r *http.Request) error {
	return reply(w, r, http.StatusOK, value.DictOf("return", "Welcome", "clients", value.ListFrom(clientNames())))
}

// execute carries out chunks in order, once all have been read. Without a master, each brings its own credentials.
func (s *Server) execute(r *http.Request, master *client.Client, chunks ...*value.Dict) (results []any, err error) {
	actions, masters := make([]action, len(chunks)), make([]client.Client, len(chunks))
	for i, chunk := range chunks {
		if actions[i], err = s.prepare(chunk); err != nil {
			return nil, err
		}
		if master != nil {
			masters[i] = *master
			continue
		}
		credentials, err := s.credentialsIn(r, chunk)
		if err != nil {
			return nil, err
		}
		masters[i] = s.as(credentials)
	}
	for i, act := range actions {
		more, err := act(r.Context(), masters[i])
		if err != nil {
			return nil, err
		}
		results = append(results, more...)
	}
	return results, nil
}

// executeBody carries out a session's chunks, by one client if that is named.
func (s *Server) executeBody(w http.ResponseWriter, r *http.Request, clientName string) ([]any, error) {
	master, _, err := s.signedIn(r, s.tokenOf(r))
	if err != nil {
		return nil, err
	}
	chunks, err := s.readChunks(w, r, s.rest.MaxBody)
	if err != nil {
		return nil, err
	}
	for _, chunk := range chunks {
		if clientName != "" {
			chunk.Set("client", clientName)
		}
	}
	return s.execute(r, &master, chunks...)
}

// lookUp carries out one chunk of ours in the request's session.
func (s *Server) lookUp(r *http.Request, pairs ...any) (any, error) {
	master, _, err := s.signedIn(r, s.tokenOf(r))
	if err := cmp.Or(err, checkAccept(r)); err != nil {
		return nil, err
	}
	results, err := s.execute(r, &master, value.DictOf(pairs...))
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func (s *Server) runInSession(w http.ResponseWriter, r *http.Request) error {
	results, err := s.executeBody(w, r, "")
	if err != nil {
		return err
	}
	return reply(w, r, http.StatusOK, returning(results...))
}

func (s *Server) runWithCredentials(w http.ResponseWriter, r *http.Request) error {
	// The credentials are inside, so a stranger can have this much decoded.
	const strangersBody = 1 << 20
	chunks, err := s.readChunks(w, r, strangersBody)
	if err != nil {
		return err
	}
	results, err := s.execute(r, nil, chunks...)
	if err != nil {
		return err
	}
	return reply(w, r, http.StatusOK, returning(results...))
}

func (s *Server) listMinions(w http.ResponseWriter, r *http.Request) error {
	grains, err := s.lookUp(r, "client", "local", "tgt", cmp.Or(r.PathValue(tailValue), "*"), "fun", "grains.items")
	if err != nil {
		return err
	}
	return reply(w, r, http.StatusOK, returning(grains))
}

func (s *Server) startJobs(w http.ResponseWriter, r *http.Request) error {
	results, err := s.executeBody(w, r, "local_async")
	if err != nil {
		return err
	}
	links := value.NewList(len(results))
	for _, result := range results {
		if started, _ := result.(*value.Dict); started.Len() > 0 {
			links.Append(value.DictOf("href", "/jobs/"+started.Text("jid")))
		}
	}
	return reply(w, r, http.StatusAccepted, value.DictOf("return", value.ListFrom(results), "_links", value.DictOf("jobs", links)))
}

func (s *Server) listJobs(w http.ResponseWriter, r *http.Request) error {
	jid := r.PathValue(tailValue)
	chunk := []any{"client", "runner", "fun", "jobs.list_jobs"}
	if jid != "" {
		chunk = []any{"client", "runner", "fun", "jobs.list_job", "jid", jid}
	}
	found, err := s.lookUp(r, chunk...)
	info, ok := found.(*value.Dict)
	switch {
	case !ok:
		return cmp.Or(err, errors.New(value.Str(found)))
	case jid == "":
		return reply(w, r, http.StatusOK, returning(info))
	}
	returns := value.NewDict(0)
	for id := range info.Dict("Result").Named() {
		returns.Set(id, info.Dict("Result").Dict(id).Get("return"))
	}
	return reply(w, r, http.StatusOK, value.DictOf("info", value.ListOf(info), "return", value.ListOf(returns)))
}

// wheelReturn is the mapping that a wheel function returned.
func wheelReturn(result any) (*value.Dict, error) {
	answer, _ := result.(*value.Dict)
	if data := answer.Dict("data"); data.Dict("return") == nil {
		return nil, problem(http.StatusBadRequest, "%s", value.Str(data.Get("return")))
	}
	return answer.Dict("data").Dict("return"), nil
}

func (s *Server) listKeys(w http.ResponseWriter, r *http.Request) error {
	chunk := []any{"client", "wheel", "fun", "key.list_all"}
	if id := r.PathValue(tailValue); id != "" {
		chunk = []any{"client", "wheel", "fun", "key.finger", "match", id}
	}
	result, err := s.lookUp(r, chunk...)
	if err != nil {
		return err
	}
	keys, err := wheelReturn(result)
	if err != nil {
		return err
	}
	return reply(w, r, http.StatusOK, value.DictOf("return", keys))
}

// generateKeys accepts a new key pair and sends it as a tar file.
func (s *Server) generateKeys(w http.ResponseWriter, r *http.Request) error {
	r.Header.Del("Accept")
	chunks, err := s.readChunks(w, r, smallBody)
	if err != nil || len(chunks) != 1 {
		return cmp.Or(err, problem(http.StatusBadRequest, "Send one lowstate"))
	}
	chunk := chunks[0]
	chunk.Update(value.DictOf("client", "wheel", "fun", "key.gen_accept"))
	if id, given := chunk.Delete("mid"); given {
		chunk.Set("id_", id)
	}
	results, err := s.execute(r, nil, chunk)
	if err != nil {
		return err
	}
	keys, err := wheelReturn(results[0])
	if err != nil || keys.Len() == 0 {
		return cmp.Or(err, problem(http.StatusConflict, "That minion has an accepted key. Send force=true to replace it."))
	}
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	for _, file := range []struct {
		name, text string
		mode       int64
	}{{"minion.pub", keys.Text("pub"), 0o644}, {"minion.pem", keys.Text("priv"), 0o600}} {
		headErr := files.WriteHeader(&tar.Header{Name: file.name, Size: int64(len(file.text)), Mode: file.mode, ModTime: time.Now()})
		_, bodyErr := files.Write([]byte(file.text))
		err = errors.Join(err, headErr, bodyErr)
	}
	if err := errors.Join(err, files.Close()); err != nil {
		return err
	}
	name := "saltkeys-" + value.Str(chunk.Get("id_")) + ".tar"
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	w.Header().Set("Content-Type", "application/x-tar")
	w.Header().Set("Cache-Control", "no-store")
	_ = write(w, archive.Bytes())
	return nil
}
