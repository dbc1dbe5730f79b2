package gitlabproxy

import (
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"reflect"
	"strings"

	brokererrors "example.com/broker/internal/errors"
)

// bodyDecodeOptions rejects unknown keys. As in encoding/json, the last duplicate key wins, null leaves a string
// unchanged, and invalid UTF-8 becomes U+FFFD. That is safe, because GitLab receives the decoded values, not the input.
var bodyDecodeOptions = json.JoinOptions(
	json.RejectUnknownMembers(true),
	jsontext.AllowDuplicateNames(true),
	jsontext.AllowInvalidUTF8(true),
	jsonv1.MergeWithLegacySemantics(true),
)

var errBodyNotObject = brokererrors.NewInvalidField("body", "is not a JSON object")

// readJSONBody reads the body of r, which must have the media type application/json, and decodes it with decodeBody.
func readJSONBody[Body any](r *http.Request) (Body, error) {
	var zero Body
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if mediaType != "application/json" {
		return zero, brokererrors.NewForbiddenRequest("send a body that is not application/json")
	}
	content, err := io.ReadAll(r.Body)
	if refusal, isRefusal := errors.AsType[*brokererrors.Refusal](err); isRefusal {
		return zero, refusal
	}
	if err != nil {
		return zero, classifyBodyError(err, brokererrors.NewInvalidField("body", "was not received completely"))
	}
	return decodeBody[Body](content)
}

// decodeBody decodes the JSON object in content into Body, a struct of strings. It refuses invalid syntax, an unknown
// key and a value that is not a string, in that order of precedence.
func decodeBody[Body any](content []byte) (Body, error) {
	var body Body
	if !jsontext.Value(content).IsValid(bodyDecodeOptions) {
		return body, errBodyNotObject
	}
	// A type error would stop the decoder before a later unknown key, so such a value is only recorded and skipped.
	hasNonStringValue := false
	skipNonStrings := json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *string) error {
		if kind := decoder.PeekKind(); kind == jsontext.KindString || kind == jsontext.KindNull {
			return errors.ErrUnsupported // selects the default decoding
		}
		hasNonStringValue = true
		return decoder.SkipValue()
	})
	err := json.Unmarshal(content, &body, bodyDecodeOptions, json.WithUnmarshalers(skipNonStrings))
	semanticErr, isSemantic := errors.AsType[*json.SemanticError](err)
	switch {
	case isSemantic && errors.Is(err, json.ErrUnknownName):
		return body, brokererrors.NewForbiddenRequest(fmt.Sprintf("send the key %.64q: this route accepts only %s",
			semanticErr.JSONPointer.LastToken(), strings.Join(listJSONKeys[Body](), ", ")))
	case err != nil:
		return body, errBodyNotObject
	case hasNonStringValue:
		return body, brokererrors.NewInvalidField("body", "has a value that is not a string")
	}
	return body, nil
}

// listJSONKeys returns the json tag of each field of the struct Body.
func listJSONKeys[Body any]() []string {
	var keys []string
	for field := range reflect.TypeFor[Body]().Fields() {
		keys = append(keys, field.Tag.Get("json"))
	}
	return keys
}
