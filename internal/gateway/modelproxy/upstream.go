package modelproxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"example.com/broker/client"
	"example.com/broker/internal/access"
)

const (
	maxIdleConnections = 256
	// writeBufferBytes lets the headers and the start of a body share one write.
	writeBufferBytes = 16 << 10
)

var (
	hopByHopHeaders = []string{
		"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "Te", "Trailer",
		"Transfer-Encoding", "Upgrade", "Content-Length",
	}
	// droppedRequestHeaders select the credential or the account that is billed, or describe the hop to the broker.
	// Without Accept-Encoding, the transport asks for gzip and decodes it, so that the usage can be read.
	droppedRequestHeaders = []string{
		"Authorization", "X-Api-Key", "Api-Key", "Cookie", "Openai-Organization", "Openai-Project",
		"Accept-Encoding", "Expect", "Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto",
		"X-Http-Method-Override", "X-Http-Method", "X-Method-Override",
	}
	// droppedResponseHeaders would apply to the broker's own origin.
	droppedResponseHeaders = []string{"Set-Cookie", "Alt-Svc", "Strict-Transport-Security", "Access-Control-Allow-Origin"}
)

func newTransport() *http.Transport {
	transport := client.NewTransport()
	transport.MaxIdleConnsPerHost = maxIdleConnections
	transport.WriteBufferSize = writeBufferBytes
	return transport
}

// SetKey sets the header with which a provider of api receives key.
func SetKey(header http.Header, api access.ModelAPI, key string) {
	if api == access.ModelAPIAnthropic {
		header.Set("X-Api-Key", key)
	} else {
		header.Set("Authorization", "Bearer "+key)
	}
}

// cloneEndToEndHeaders returns a copy of header without the hop-by-hop headers and without droppedNames.
func cloneEndToEndHeaders(header http.Header, droppedNames []string) http.Header {
	cloned := header.Clone()
	for _, value := range header["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			cloned.Del(strings.TrimSpace(name))
		}
	}
	for _, names := range [][]string{hopByHopHeaders, droppedNames} {
		for _, name := range names {
			delete(cloned, name)
		}
	}
	return cloned
}

// sendRequest sends body to the provider, with the headers and the query of the job's request. It never follows a
// redirect. wasSent reports whether the provider may have received the whole request, also if there is an error.
func (e *exchange) sendRequest(ctx context.Context, body []byte) (response *http.Response, wasSent bool, err error) {
	var wroteRequest atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteRequest: func(info httptrace.WroteRequestInfo) { wroteRequest.Store(info.Err == nil) },
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.provider.URL+e.endpoint.path, nil)
	if err != nil {
		return nil, false, err
	}
	request.URL.RawQuery = e.request.URL.RawQuery
	request.Header = cloneEndToEndHeaders(e.request.Header, droppedRequestHeaders)
	SetKey(request.Header, e.provider.API, e.key)

	// The transport keeps request until the response has ended, so request must not keep body.
	var sharedBody atomic.Pointer[[]byte]
	sharedBody.Store(&body)
	defer sharedBody.Store(new([]byte))
	request.ContentLength = int64(len(body))
	request.GetBody = func() (io.ReadCloser, error) { return &releasingReader{bytes.NewReader(*sharedBody.Load())}, nil }
	request.Body, _ = request.GetBody()

	response, err = e.proxy.transport.RoundTrip(request)
	return response, wroteRequest.Load(), maskKeyInError(err, e.key)
}

// releasingReader drops its reference to the data at EOF.
type releasingReader struct{ reader *bytes.Reader }

func (r *releasingReader) Read(buffer []byte) (int, error) {
	byteCount, err := r.reader.Read(buffer)
	if r.reader.Len() == 0 {
		r.reader.Reset(nil)
	}
	return byteCount, err
}

func (*releasingReader) Close() error { return nil }
