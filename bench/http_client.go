package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"
)

const (
	contentTypeJSON = "application/json"
	contentTypeForm = "application/x-www-form-urlencoded"
	readBufferBytes = 16 << 10
)

// endpoint is the constant part of a request in wire format: the request line and the fixed headers.
type endpoint string

// newPostEndpoint returns an endpoint that posts a body of contentType to path.
func newPostEndpoint(path, contentType string) endpoint {
	return endpoint("POST "+path+" HTTP/1.1\r\n").withHeader("Content-Type", contentType)
}

// newGetEndpoint returns an endpoint that gets path.
func newGetEndpoint(path string) endpoint {
	return endpoint("GET " + path + " HTTP/1.1\r\n")
}

// withHeader returns e with the header name set to value.
func (e endpoint) withHeader(name, value string) endpoint {
	return e + endpoint(name+": "+value+"\r\n")
}

// connection is a keep-alive HTTP/1.1 client connection. It replaces the client of net/http, which would use about as
// much of the shared CPU as the server under measurement.
type connection struct {
	socket  net.Conn
	reader  *bufio.Reader
	address string
	// operationStart is the start time of the current operation. An operation resets it to exclude its own setup.
	operationStart time.Time
	// backoffUntil is set by an operation that the server refused. That operation is not measured, and the next one
	// starts at backoffUntil.
	backoffUntil time.Time
	// The buffers are reused, so the body of a response is valid only until the next call.
	requestBody, requestBuffer, responseBody []byte
	// grpc is nil until the first gRPC call.
	grpc *grpcState
}

// responseHeader holds the parts of a response header that the client uses.
type responseHeader struct {
	statusCode    int
	contentLength int
	isChunked     bool
}

// dialConnection opens a connection to address, which is closed when ctx is canceled.
func dialConnection(ctx context.Context, address string) (*connection, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	return &connection{socket: socket, reader: bufio.NewReaderSize(socket, readBufferBytes), address: address}, nil
}

// call sends a request to target with the body fmt.Sprintf(bodyFormat, args...), and reads the response. token may be
// empty.
func (c *connection) call(target endpoint, token, bodyFormat string, args ...any) response {
	c.requestBody = fmt.Appendf(c.requestBody[:0], bodyFormat, args...)
	if err := c.sendRequest(target, token, c.requestBody); err != nil {
		return response{err: err}
	}
	return c.readResponse()
}

// sendRequest writes a request to target with body, and with token as the bearer token unless it is empty.
func (c *connection) sendRequest(target endpoint, token string, body []byte) error {
	request := c.requestBuffer[:0]
	request = append(request, target...)
	request = append(request, "Host: "...)
	request = append(request, c.address...)
	if token != "" {
		request = append(request, "\r\nAuthorization: Bearer "...)
		request = append(request, token...)
	}
	request = append(request, "\r\nContent-Length: "...)
	request = strconv.AppendInt(request, int64(len(body)), 10)
	request = append(request, "\r\n\r\n"...)
	request = append(request, body...)
	c.requestBuffer = request
	_, err := c.socket.Write(request)
	return err
}

// readResponse reads one complete response.
func (c *connection) readResponse() response {
	c.responseBody = c.responseBody[:0]
	header, err := c.readHeader()
	if err != nil {
		return response{err: err}
	}
	if header.isChunked {
		err = c.readAllChunks()
	} else {
		err = c.readBodyBytes(header.contentLength)
	}
	return response{statusCode: header.statusCode, body: c.responseBody, err: err}
}

// readHeader reads the status line and the header fields. It recognizes field names only in the canonical case that
// Go's server sends, and in lowercase.
func (c *connection) readHeader() (responseHeader, error) {
	statusCode, err := c.readStatusCode()
	if err != nil {
		return responseHeader{}, err
	}
	header := responseHeader{statusCode: statusCode}
	for {
		line, err := c.readLine()
		if err != nil || len(line) == 0 {
			return header, err
		}
		name, value, _ := bytes.Cut(line, []byte(": "))
		switch string(name) {
		case "Transfer-Encoding", "transfer-encoding":
			header.isChunked = string(value) == "chunked"
		case "Content-Length", "content-length":
			header.contentLength, err = strconv.Atoi(string(value))
			if err != nil {
				return header, fmt.Errorf("parse Content-Length: %w", err)
			}
		}
	}
}

// readStatusCode reads the status line, and returns its status code.
func (c *connection) readStatusCode() (int, error) {
	line, err := c.readLine()
	if err != nil {
		return 0, err
	}
	status, found := bytes.CutPrefix(line, []byte("HTTP/1.1 "))
	if !found || len(status) < 3 {
		return 0, fmt.Errorf("expected an HTTP/1.1 status line, got %q", line)
	}
	return strconv.Atoi(string(status[:3]))
}

// readAllChunks appends the remaining chunks of a chunked body to c.responseBody.
func (c *connection) readAllChunks() error {
	for {
		isLast, err := c.readChunk()
		if err != nil || isLast {
			return err
		}
	}
}

// readChunk appends one chunk to c.responseBody, and reports whether it is the empty chunk that ends the body.
func (c *connection) readChunk() (isLast bool, err error) {
	line, err := c.readLine()
	if err != nil {
		return false, err
	}
	size, err := strconv.ParseUint(string(line), 16, 31)
	if err != nil {
		return false, fmt.Errorf("parse the chunk size: %w", err)
	}
	if err := c.readBodyBytes(int(size)); err != nil {
		return false, err
	}
	_, err = c.readLine()
	return size == 0, err
}

// readStreamUntil reads chunks of a streamed body until they contain substring.
func (c *connection) readStreamUntil(substring string) error {
	c.responseBody = c.responseBody[:0]
	for !bytes.Contains(c.responseBody, []byte(substring)) {
		isLast, err := c.readChunk()
		if err != nil {
			return fmt.Errorf("wait for %q in the stream after %q: %w", substring, c.responseBody, err)
		}
		if isLast {
			return fmt.Errorf("expected %q before the end of the stream, got %q", substring, c.responseBody)
		}
	}
	return nil
}

// readBodyBytes appends the next byteCount bytes to c.responseBody.
func (c *connection) readBodyBytes(byteCount int) error {
	offset := len(c.responseBody)
	c.responseBody = slices.Grow(c.responseBody, byteCount)[:offset+byteCount]
	_, err := io.ReadFull(c.reader, c.responseBody[offset:])
	return err
}

// readLine returns the next line without its terminator. The result is valid only until the next read.
func (c *connection) readLine() ([]byte, error) {
	line, err := c.reader.ReadSlice('\n')
	if err != nil {
		return nil, fmt.Errorf("read the response: %w", err)
	}
	return bytes.TrimRight(line, "\r\n"), nil
}
