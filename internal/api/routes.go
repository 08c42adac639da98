package api

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// endpoint answers a request. An error that it returns becomes the reply.
type endpoint func(http.ResponseWriter, *http.Request) error

// resource is what lies under one first segment of the path.
type resource struct {
	get, post endpoint
	// depth is how many more segments a path may have. Negative means any.
	depth int
}

// tailValue is the name of the path value that holds those segments.
const tailValue = "tail"

// routes matches by hand what http.ServeMux cannot: paths from the configuration, and no redirects of a POST.
func (s *Server) routes() http.Handler {
	resources := map[string]resource{
		"":       {get: s.welcome, post: s.runInSession},
		"run":    {get: s.welcome, post: s.runWithCredentials},
		"token":  {post: s.makeTokens},
		"keys":   {get: s.listKeys, post: s.generateKeys, depth: 1},
		"events": {get: s.streamEvents},
		"ws":     {get: s.socketEvents, depth: 1},
		"stats":  {get: s.showStats},
	}
	if s.rest.Sessions {
		resources["login"] = resource{get: s.askForLogin, post: s.login}
		resources["logout"] = resource{post: s.logout}
		resources["minions"] = resource{get: s.listMinions, post: s.startJobs, depth: 1}
		resources["jobs"] = resource{get: s.listJobs, depth: 1}
	}
	resources[strings.Trim(s.rest.HookPath, "/")] = resource{post: s.hook, depth: -1}
	if s.rest.Static != "" {
		resources[strings.Trim(s.rest.StaticPath, "/")] = resource{get: s.serveStatic, depth: -1}
	}
	if s.rest.App != "" {
		resources[strings.Trim(s.rest.AppPath, "/")] = resource{get: serving(s.rest.App), depth: -1}
	}
	if s.rest.Favicon != "" {
		resources["favicon.ico"] = resource{get: serving(s.rest.Favicon)}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.route(resources, w, r); err != nil {
			s.fail(w, r, err)
		}
	})
}

// below returns what follows a directory in a path without slashes at its ends.
func below(dir, name string) (string, bool) {
	if dir == "" || name == dir {
		return name[len(dir):], true
	}
	return strings.CutPrefix(name, dir+"/")
}

func (s *Server) route(resources map[string]resource, w http.ResponseWriter, r *http.Request) error {
	segments := strings.FieldsFunc(r.URL.Path, func(c rune) bool { return c == '/' })
	name, ours := below(strings.Trim(s.rest.RootPrefix, "/"), strings.Join(segments, "/"))
	if !ours {
		return errNotFound
	}
	base := ""
	for candidate := range resources {
		if _, inside := below(candidate, name); inside && len(candidate) > len(base) {
			base = candidate
		}
	}
	found := resources[base]
	tail, _ := below(base, name)
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	if reads && s.rest.App != "" && found.depth >= 0 && strings.Contains(r.Header.Get("Accept"), "text/html") {
		return serving(s.rest.App)(w, r) // a browser gets the front end at any address
	}
	r.SetPathValue(tailValue, tail)
	switch {
	case tail != "" && found.depth >= 0 && strings.Count(tail, "/") >= found.depth:
		return errNotFound
	case reads && found.get != nil:
		return found.get(w, r)
	case r.Method == http.MethodPost && found.post != nil:
		return found.post(w, r)
	}
	for method, handler := range map[string]endpoint{"GET, HEAD": found.get, "POST": found.post} {
		if handler != nil {
			w.Header().Add("Allow", method)
		}
	}
	return problem(http.StatusMethodNotAllowed, "Method not allowed")
}

// ServeHTTP does what all requests share, and routes them.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.stats.total.Add(1)
	s.stats.current.Add(1)
	defer s.stats.current.Add(-1)
	if s.accessLog != nil {
		recorder := &recorder{ResponseWriter: w, status: http.StatusOK}
		w = recorder
		defer s.logAccess(recorder, r)
	}
	if r.ContentLength != 0 { // also for a body that is refused unread, which net/http drains
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(stallTimeout))
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.allowOrigin(w.Header(), r)
	switch {
	case r.Context().Value(surplusKey{}) != nil:
		w.Header().Set("Connection", "close")
		s.fail(w, r, problem(http.StatusServiceUnavailable, "Too many connections: the limit is max_connections in rest_cherrypy."))
	case len(s.rest.AuthorizedIPs) > 0 && !slices.Contains(s.rest.AuthorizedIPs, remoteIP(r)):
		s.fail(w, r, problem(http.StatusForbidden, "Bad IP"))
	case r.Method == http.MethodOptions:
		w.Header().Set("Access-Control-Allow-Methods", "GET, POST")
		w.Header().Set("Access-Control-Allow-Headers", "Content-Type, X-Auth-Token, X-Requested-With, Cache-Control, Last-Event-ID")
		w.Header().Set("Access-Control-Max-Age", "1400")
	default:
		s.handler.ServeHTTP(w, r)
	}
}

// allowOrigin lets any page call the API, as Salt does. That is safe because only a trusted page's cookie counts.
func (s *Server) allowOrigin(header http.Header, r *http.Request) {
	origin := r.Header.Get("Origin")
	if origin == "" {
		origin = "*"
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Allow-Credentials", "true")
	header.Set("Access-Control-Expose-Headers", tokenHeader+", "+eventHeader)
	header.Set("Vary", "Origin, Accept")
}

// trustsPage reports whether a request comes from no web page, from one of ours, or from one in cors_origin.
func (s *Server) trustsPage(r *http.Request) bool {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	switch {
	case origin != "" && slices.Contains(s.rest.CORSOrigins, origin):
		return true
	case site != "":
		return site == "same-origin" || site == "none"
	}
	page, err := url.Parse(origin)
	return origin == "" || err == nil && page.Host == r.Host
}

func serving(file string) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		opened, err := os.Open(file)
		if err != nil {
			return errNotFound
		}
		info, err := opened.Stat()
		if err != nil || !info.Mode().IsRegular() {
			return errors.Join(errNotFound, opened.Close())
		}
		http.ServeContent(w, r, file, info.ModTime(), opened)
		_ = opened.Close()
		return nil
	}
}

// serveStatic serves no hidden file, which also keeps it below its directory.
func (s *Server) serveStatic(w http.ResponseWriter, r *http.Request) error {
	name := "/" + r.PathValue(tailValue)
	if strings.Contains(name, "/.") {
		return errNotFound
	}
	return serving(filepath.Join(s.rest.Static, path.Clean(name)))(w, r)
}
