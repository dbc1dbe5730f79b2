package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	brokererrors "example.com/broker/internal/errors"
)

// Connect's default codecs ignore unknown fields, so a request with a misspelled "validateOnly" would start a real
// session. The codecs in this file refuse such a request with INVALID_ARGUMENT.

// strictBinaryCodec is the protobuf codec, extended to reject unknown field numbers.
type strictBinaryCodec struct{ *connectproto.BinaryCodec }

func newStrictBinaryCodec() strictBinaryCodec {
	return strictBinaryCodec{connectproto.NewBinaryCodec()}
}

// UnmarshalRead decodes source into message.
func (c strictBinaryCodec) UnmarshalRead(ctx context.Context, source io.Reader, message any) error {
	if err := c.BinaryCodec.UnmarshalRead(ctx, source, message); err != nil {
		return brokererrors.NewInvalidField(
			"body",
			"is not a valid protobuf message of this call: "+sanitizeDecodeError(err),
		)
	}
	decoded, isProto := message.(proto.Message)
	if !isProto {
		return errors.New("decode request: the target is not a protobuf message")
	}
	if unknownFields := decoded.ProtoReflect().GetUnknown(); len(unknownFields) > 0 {
		number, _, _ := protowire.ConsumeTag(unknownFields)
		return brokererrors.NewInvalidField(
			"body",
			fmt.Sprintf("has a field number %d, which this broker does not know", number),
		)
	}
	return nil
}

// strictJSONCodec is the JSON codec, configured to reject unknown field names.
type strictJSONCodec struct{ *connectproto.JSONCodec }

func newStrictJSONCodec() strictJSONCodec {
	codec := connectproto.NewJSONCodec()
	codec.UnmarshalOptions.DiscardUnknown = false
	return strictJSONCodec{codec}
}

// UnmarshalRead decodes source into message.
func (c strictJSONCodec) UnmarshalRead(ctx context.Context, source io.Reader, message any) error {
	if err := c.JSONCodec.UnmarshalRead(ctx, source, message); err != nil {
		return brokererrors.NewInvalidField("body", "is not valid JSON for this call: "+sanitizeDecodeError(err))
	}
	return nil
}

// quotedValuePattern matches the prefix of a protobuf error, and the input value that the error quotes.
var quotedValuePattern = regexp.MustCompile(
	`(?s)^proto:\pZ*|(invalid value for .*? field \w+|unexpected token|invalid value):? .*`)

// sanitizeDecodeError returns at most 200 characters of err, without the quoted input value, which may be a token.
func sanitizeDecodeError(err error) string {
	return fmt.Sprintf("%.200s", quotedValuePattern.ReplaceAllString(err.Error(), "$1"))
}
