package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/http"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/protobuf/proto"
)

// hpackTableBytes is the default size of the HPACK dynamic table.
const hpackTableBytes = 4096

// grpcState is the state of a connection that uses HTTP/2 with one call at a time. gRPC thereby gets the same load as
// HTTP/1.1, from a client with the same low overhead.
type grpcState struct {
	writer        *bufio.Writer
	framer        *http2.Framer
	headerBlock   bytes.Buffer
	headerEncoder *hpack.Encoder
	nextStreamID  uint32
}

// appendEnvelope appends message to buffer, with the flags and length prefix of gRPC and of Connect streams.
func appendEnvelope(buffer, message []byte) []byte {
	buffer = append(buffer, 0)
	buffer = binary.BigEndian.AppendUint32(buffer, uint32(len(message)))
	return append(buffer, message...)
}

// callGRPC calls the broker's RPC method over gRPC. The request and the response must each fit in one 16 KiB frame.
func (c *connection) callGRPC(method, token string, request proto.Message) response {
	if c.grpc == nil {
		if err := c.startHTTP2(); err != nil {
			return response{err: err}
		}
	}
	if err := c.sendGRPCRequest(method, token, request); err != nil {
		return response{err: err}
	}
	err := c.readGRPCResponse()
	return response{statusCode: http.StatusOK, body: c.responseBody, err: err}
}

// startHTTP2 initializes c.grpc, and buffers the HTTP/2 connection preface.
func (c *connection) startHTTP2() error {
	state := &grpcState{writer: bufio.NewWriter(c.socket), nextStreamID: 1}
	state.headerEncoder = hpack.NewEncoder(&state.headerBlock)
	state.framer = http2.NewFramer(state.writer, c.reader)
	state.framer.ReadMetaHeaders = hpack.NewDecoder(hpackTableBytes, nil)
	c.grpc = state
	_, err := state.writer.WriteString(http2.ClientPreface)
	// No run exhausts the largest flow-control window, so no further window update is needed.
	return errors.Join(err, state.framer.WriteSettings(), state.framer.WriteWindowUpdate(0, math.MaxInt32-math.MaxUint16))
}

// sendGRPCRequest sends request to method on a new stream, with token as the bearer token.
func (c *connection) sendGRPCRequest(method, token string, request proto.Message) error {
	state := c.grpc
	state.headerBlock.Reset()
	for _, field := range [...]hpack.HeaderField{
		{Name: ":method", Value: http.MethodPost},
		{Name: ":scheme", Value: "http"},
		{Name: ":authority", Value: c.address},
		{Name: ":path", Value: "/broker.v1." + method},
		{Name: "content-type", Value: "application/grpc"},
		{Name: "te", Value: "trailers"},
		{Name: "authorization", Value: "Bearer " + token, Sensitive: true},
	} {
		_ = state.headerEncoder.WriteField(field) // A write to a bytes.Buffer cannot fail.
	}
	body, err := proto.MarshalOptions{}.MarshalAppend(c.requestBody[:0], request)
	if err != nil {
		return err
	}
	c.requestBody = body
	c.requestBuffer = appendEnvelope(c.requestBuffer[:0], body)

	streamID := state.nextStreamID
	state.nextStreamID += 2
	headers := http2.HeadersFrameParam{StreamID: streamID, BlockFragment: state.headerBlock.Bytes(), EndHeaders: true}
	return errors.Join(
		state.framer.WriteHeaders(headers),
		state.framer.WriteData(streamID, true, c.requestBuffer),
		state.writer.Flush(),
	)
}

// readGRPCResponse reads frames until the stream ends, and stores their data in c.responseBody.
func (c *connection) readGRPCResponse() error {
	c.responseBody = c.responseBody[:0]
	for {
		frame, err := c.grpc.framer.ReadFrame()
		if err != nil {
			return err
		}
		switch frame := frame.(type) {
		case *http2.DataFrame:
			c.responseBody = append(c.responseBody, frame.Data()...)
		case *http2.MetaHeadersFrame:
			if frame.StreamEnded() {
				return checkGRPCStatus(frame.Fields)
			}
		case *http2.SettingsFrame:
			if !frame.IsAck() {
				// The acknowledgment is buffered until the next request, whose flush reports a write error.
				_ = c.grpc.framer.WriteSettingsAck()
			}
		case *http2.RSTStreamFrame, *http2.GoAwayFrame:
			return fmt.Errorf("the server aborted the gRPC call with %v", frame)
		}
	}
}

// checkGRPCStatus returns an error unless trailers has grpc-status 0.
func checkGRPCStatus(trailers []hpack.HeaderField) error {
	for _, field := range trailers {
		if field.Name == "grpc-status" && field.Value == "0" {
			return nil
		}
	}
	return fmt.Errorf("expected grpc-status 0, got the trailers %v", trailers)
}
