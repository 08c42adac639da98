// Package http is Salt's http module: making a request, and waiting until one succeeds.
package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/host/web"
	"brine/internal/mod/file"
	"brine/internal/value"
)

// maxBody is the largest response that a query holds in memory.
const maxBody = 256 << 20

// statusNoAnswer is the status that Salt gives to a request that got none.
const statusNoAnswer = 599

// request holds the arguments that say what to send and how to read the answer.
type request struct {
	Method     string      `salt:"method" default:"GET"`
	Params     *value.Dict `salt:"params" doc:"Added to the address's query."`
	Data       any         `salt:"data" doc:"The body: text, or a mapping that is sent as a form."`
	DataFile   string      `salt:"data_file" doc:"A file that holds the body."`
	HeaderDict *value.Dict `salt:"header_dict"`
	HeaderList []string    `salt:"header_list" doc:"Headers, each as Name: value."`
	HeaderFile string      `salt:"header_file" doc:"A file of such headers."`
	Username   string      `salt:"username"`
	Password   string      `salt:"password"`
	Decode     bool        `salt:"decode" doc:"Add the parsed body, as dict."`
	DecodeType string      `salt:"decode_type" default:"auto" doc:"json, yaml or plain."`
	Headers    bool        `salt:"headers" doc:"Add the response's headers."`
	TestURL    string      `salt:"test_url" doc:"What a test run asks instead."`
	CABundle   string      `salt:"ca_bundle"`
	VerifySSL  *bool       `salt:"verify_ssl"`
	Cert       []string    `salt:"cert" doc:"The client's certificate, and its key if apart."`
	TextOut    string      `salt:"text_out,alias=decode_out" doc:"A file to write the body to."`
	Agent      string      `salt:"agent" default:"Salt/3008 http.query()"`
	RaiseError bool        `salt:"raise_error" default:"True" doc:"A status other than 2xx is an error."`
	DecodeBody bool        `salt:"decode_body" default:"True" doc:"False gives the body as bytes."`

	Auth           bind.Unsupported `salt:"auth"`
	Cookies        bind.Unsupported `salt:"cookies"`
	PersistSession bind.Unsupported `salt:"persist_session"`
	DataRender     bind.Unsupported `salt:"data_render"`
	HeaderRender   bind.Unsupported `salt:"header_render"`
	HeadersOut     bind.Unsupported `salt:"headers_out"`
	Formdata       bind.Unsupported `salt:"formdata"`
	Stream         bind.Unsupported `salt:"stream"`
	Handle         bind.Unsupported `salt:"handle"`
	Opts           bind.Unsupported `salt:"opts"`
	Ignored        *value.Dict      `salt:",kwargs"`
}

type queryArgs struct {
	URL string `salt:"url,required"`
	request
	reply
}

// reply holds the arguments that a state sets by itself.
type reply struct {
	Status bool `salt:"status" doc:"Add the status code."`
	Text   bool `salt:"text" doc:"Add the body again, as text."`
	Test   bool `salt:"test" doc:"Ask test_url, or nothing."`
}

func form(fields *value.Dict) string {
	var pairs []string
	for key, item := range fields.Named() {
		pairs = append(pairs, url.QueryEscape(key)+"="+url.QueryEscape(value.Str(item)))
	}
	return strings.Join(pairs, "&")
}

func (a queryArgs) build(ctx context.Context) (_ *http.Request, err error) {
	var body, headers string
	if a.DataFile != "" {
		body, err = file.ReadText(a.DataFile)
	} else if fields, ok := a.Data.(*value.Dict); ok {
		body = form(fields)
	} else if err = bind.Into(a.Data, &body); err != nil {
		err = fmt.Errorf("data: %w", err)
	}
	if err == nil && a.HeaderFile != "" {
		headers, err = file.ReadText(a.HeaderFile)
	}
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, strings.ToUpper(a.Method), a.URL, strings.NewReader(body))
	if err != nil {
		return nil, errors.New("the url or the method is not valid")
	}
	req.URL.RawQuery = strings.Trim(req.URL.RawQuery+"&"+form(a.Params), "&")
	if req.Header.Set("User-Agent", a.Agent); req.Method == http.MethodPost {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for name, item := range a.HeaderDict.Named() {
		req.Header.Set(name, value.Str(item))
	}
	for _, line := range slices.Concat(a.HeaderList, strings.Split(headers, "\n")) {
		if name, text, ok := strings.Cut(line, ":"); ok {
			req.Header.Set(strings.TrimSpace(name), strings.TrimSpace(text))
		}
	}
	if req.Host = cmp.Or(req.Header.Get("Host"), req.Host); a.Username != "" {
		req.SetBasicAuth(a.Username, a.Password)
	}
	return req, nil
}

func (a queryArgs) settings(opts web.Options, call fn.Call) web.Options {
	opts.CABundle, opts.MaxBody = cmp.Or(a.CABundle, opts.CABundle), min(cmp.Or(opts.MaxBody, maxBody), maxBody)
	if opts.SkipVerify = call.Opts.Get("verify_ssl") == false; a.VerifySSL != nil {
		opts.SkipVerify = !*a.VerifySSL
	}
	if len(a.Cert) > 0 {
		opts.CertFile, opts.KeyFile = a.Cert[0], a.Cert[len(a.Cert)-1]
	}
	return opts
}

func (m *Module) query(ctx context.Context, call fn.Call, a queryArgs) (*value.Dict, error) {
	result := value.NewDict(4)
	if a.Test && a.TestURL == "" {
		return result, nil
	} else if a.Test {
		a.URL, a.TextOut = a.TestURL, ""
		result.Set("test", true)
	}
	opts := a.settings(m.opts, call)
	client, clientErr := opts.Client()
	req, err := a.build(ctx)
	if err = cmp.Or(err, clientErr); err != nil {
		return nil, err
	}
	var body strings.Builder
	client.CheckRedirect = redirect
	response, err := client.Do(req)
	if err == nil {
		err = cmp.Or(opts.CopyBody(&body, response), response.Body.Close())
	}
	if reason := noAnswer(err); reason != "" {
		result.Update(value.DictOf("status", statusNoAnswer, "error", reason))
		return result, nil
	} else if err != nil {
		if a.Status {
			result.Set("status", 0)
		}
		result.Set("error", file.OSError(cmp.Or(errors.Unwrap(err), err), "").Error()) // without the url, which may hold a token
		return result, nil
	}
	return result, a.report(result, response, body.String())
}

// noAnswer names a timeout or an early close as Salt does, and is empty for anything else.
func noAnswer(err error) string {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "Stream closed"
	} else if late, ok := errors.AsType[net.Error](err); !ok || !late.Timeout() {
		return ""
	} else if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return "Timeout while connecting"
	}
	return "Timeout during request"
}

// redirect follows as Salt's client does, where Go's would turn a PUT or a DELETE into a GET that looks like success,
// and would tell the next server the password or the address before.
func redirect(next *http.Request, via []*http.Request) (err error) {
	const most = 5
	if len(via) > most {
		return http.ErrUseLastResponse
	}
	first, last := via[0], via[len(via)-1]
	if first.Header.Get("Referer") == "" {
		next.Header.Del("Referer")
	}
	if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		next.Header.Del("Authorization")
		next.Header.Del("Cookie")
	}
	code := next.Response.StatusCode
	if last.Method == http.MethodGet || last.Method == http.MethodHead || code == http.StatusSeeOther ||
		last.Method == http.MethodPost && code < http.StatusTemporaryRedirect {
		return nil
	}
	if kind := first.Header.Get("Content-Type"); kind != "" {
		next.Header.Set("Content-Type", kind)
	}
	next.Method, next.ContentLength = last.Method, first.ContentLength
	next.Body, err = first.GetBody()
	return err
}

// inCharset decodes a text response by the character set that it names, and says whether it did.
func inCharset(response *http.Response, data string) (string, bool) {
	kind, params, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	var charset file.Encoding
	if !strings.HasPrefix(kind, "text/") || params["charset"] == "" || charset.UnmarshalValue(params["charset"]) != nil {
		return data, false
	} else if text, err := charset.Decode(data); err == nil {
		return text, true
	}
	return data, false
}

func (a queryArgs) report(result *value.Dict, response *http.Response, data string) error {
	text, decoded := inCharset(response, data)
	var body any = text
	if !utf8.ValidString(text) || !a.DecodeBody && !decoded {
		body = value.Bytes(text)
	}
	if code := response.StatusCode; code/100 != 2 && a.RaiseError {
		reason := strings.TrimSpace(strings.TrimLeft(response.Status, "0123456789"))
		result.Update(value.DictOf("status", code, "error", fmt.Sprintf("HTTP %d: %s", code, reason), "body", body))
		return nil
	}
	if result.Set("body", body); a.Status {
		result.Set("status", response.StatusCode)
	}
	if a.Headers {
		headers := map[string]string{}
		for name, values := range response.Header {
			headers[name] = strings.Join(values, ",")
		}
		result.Set("headers", bind.From(headers))
	}
	if a.Decode {
		if parse, err := parserOf(a.DecodeType, response.Header.Get("Content-Type")); err != nil {
			return err
		} else if a.Text = a.Text || parse == nil; parse != nil {
			parsed, err := parse(text)
			if result.Set("dict", parsed); err != nil {
				return fmt.Errorf("decode the response: %w", err)
			}
		}
	}
	if a.Text {
		result.Set("text", body)
	}
	if a.TextOut != "" {
		return file.WriteText(a.TextOut, text)
	}
	return nil
}

// parserOf returns nil for plain text.
func parserOf(kind, contentType string) (func(string) (any, error), error) {
	auto := kind == "auto"
	if auto {
		kind = cmp.Or(contentType, "json")
	}
	switch {
	case strings.Contains(kind, "xml") || !auto && !slices.Contains([]string{"json", "yaml", "plain"}, kind):
		return nil, fmt.Errorf("Brine cannot decode %s: decode_type can be json, yaml or plain", kind)
	case strings.Contains(kind, "json"):
		return codec.LoadJSON, nil
	case strings.Contains(kind, "yaml"):
		return codec.LoadYAML, nil
	}
	return nil, nil
}
