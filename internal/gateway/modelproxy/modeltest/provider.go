// Package modeltest is a fake model provider for tests and benchmarks. It serves Anthropic's Messages API, and OpenAI's
// Responses and Chat Completions APIs, as their documentation describes them.
package modeltest

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
)

// Key is the only API key that a Provider accepts.
const Key = "sk-made-up-provider-key"

// Usage is what a reply costs. The counts do not overlap, whichever way an API reports them.
type Usage struct {
	Input, CacheRead, CacheWrite, Output int64
}

// Request is a request that a Provider has received.
type Request struct {
	Path, Query string
	Header      http.Header
	Body        []byte
}

// Reply describes a response.
type Reply struct {
	// Chunks are the parts of the generated text. A stream has one event for each.
	Chunks []string
	Usage  Usage
	// Header is added to the response.
	Header http.Header
	// Status, if set, makes the response an error with ErrorMessage.
	Status       int
	ErrorMessage string
	// Compress encodes the response with gzip, if the request accepts that.
	Compress bool
	// Resume, if set, delays the end of the response until it is closed. A stream first sends all Chunks.
	Resume <-chan struct{}
	// Abort closes the connection before the response has stated its final usage.
	Abort bool
}

// DefaultReply is the reply until SetReply is called.
var DefaultReply = Reply{
	Chunks: []string{"Hello", ", world."},
	Usage:  Usage{Input: 100, CacheRead: 1000, CacheWrite: 200, Output: 50},
}

// Provider is the http.Handler of the fake. It is safe for concurrent use.
type Provider struct {
	mutex    sync.Mutex
	reply    Reply
	requests []Request
}

// NewProvider returns a provider that responds with DefaultReply.
func NewProvider() *Provider { return &Provider{reply: DefaultReply} }

// SetReply sets the reply to all later requests.
func (p *Provider) SetReply(reply Reply) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.reply = reply
}

// ListRequests returns the requests so far, including the refused ones.
func (p *Provider) ListRequests() []Request {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.requests
}

// requestOptions are the fields of a request body that select the form of the response.
type requestOptions struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

// ServeHTTP implements http.Handler.
func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	p.mutex.Lock()
	p.requests = append(p.requests, Request{Path: r.URL.Path, Query: r.URL.RawQuery, Header: r.Header, Body: body})
	reply := p.reply
	p.mutex.Unlock()

	maps.Copy(w.Header(), reply.Header)
	w.Header().Set("Content-Type", "application/json")
	var options requestOptions
	switch {
	case !isAuthenticated(r):
		writeError(w, http.StatusUnauthorized, "Incorrect API key provided: "+r.Header.Get("Authorization"))
	case r.Method == http.MethodGet && r.URL.Path == "/v1/models":
		_, _ = io.WriteString(w, `{"object":"list","data":[]}`)
	case json.Unmarshal(body, &options) != nil:
		writeError(w, http.StatusBadRequest, "The body is not valid JSON.")
	case reply.Status != 0:
		writeError(w, reply.Status, reply.ErrorMessage)
	case formatters[r.URL.Path] == nil:
		writeError(w, http.StatusNotFound, "Not found.")
	default:
		writeReply(w, r, reply, options)
	}
}

// isAuthenticated reports whether r has Key in the header of the API that it calls.
func isAuthenticated(r *http.Request) bool {
	if strings.HasPrefix(r.URL.Path, "/v1/messages") || r.Header.Get("Anthropic-Version") != "" {
		return r.Header.Get("X-Api-Key") == Key
	}
	return r.Header.Get("Authorization") == "Bearer "+Key
}

func writeError(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, `{"type":"error","error":{"type":"api_error","message":`+quote(message)+`}}`)
}

func writeReply(w http.ResponseWriter, r *http.Request, reply Reply, options requestOptions) {
	if options.Stream {
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	}
	send := func(text string) {
		_, _ = io.WriteString(w, text)
		_ = http.NewResponseController(w).Flush()
	}
	if reply.Compress && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		compressor := gzip.NewWriter(w)
		defer compressor.Close()
		send = func(text string) {
			_, _ = io.WriteString(compressor, text)
			_, _ = compressor.Flush(), http.NewResponseController(w).Flush()
		}
	}

	formatted := formatters[r.URL.Path](reply, options)
	for _, event := range formatted.events {
		send(event)
	}
	if reply.Resume != nil {
		select {
		case <-reply.Resume:
		case <-r.Context().Done():
			return
		}
	}
	if reply.Abort {
		panic(http.ErrAbortHandler)
	}
	send(formatted.end)
}
