package orbit

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
)

// allTypesSchema has one property of each type.
const allTypesSchema = `{
	"type": "object", "additionalProperties": false, "required": ["s"],
	"$defs": {"o": {"type": "object", "required": ["k"]}},
	"properties": {
		"s": {"type": "string"},
		"o": {"$ref": "#/$defs/o"},
		"a": {"type": "array", "items": {"type": "string"}},
		"n": {"type": "integer", "minimum": 1},
		"b": {"type": "boolean"},
		"e": {"enum": ["x", "y"]},
		"u": {"type": ["string", "integer"]},
		"f": {"anyOf": [{"type": "integer"}, {"type": "boolean"}]}
	}
}`

func TestExecuteCommand_CoercesArguments(t *testing.T) {
	f := newFixture(t)
	f.fake.PutCommand("echo", "", allTypesSchema)
	f.startDiscovery()
	for _, testCase := range []struct{ arguments, expected string }{
		{
			`{"s":"1","o":"{\"k\":1}","a":"[\"z\"]","n":"3","b":"true","u":"4"}`,
			`{"a":["z"],"b":true,"n":3,"o":{"k":1},"s":"1","u":"4"}`,
		},
		{`{"s":"","o":null,"e":"","n":""}`, `{"s":""}`},
		{`{"s":"x","n":9007199254740993}`, `{"n":9007199254740993,"s":"x"}`},
	} {
		result, err := f.executeCommand("echo", testCase.arguments, nil)
		require.NoError(t, err)
		assert.Equal(t, "echo ran with "+testCase.expected, result.Text)
	}
	for _, emptyArguments := range []string{"", "null", "{}"} {
		result, err := f.executeCommand("get_query_dsl", emptyArguments, nil)
		require.NoError(t, err)
		assert.Equal(t, "get_query_dsl ran with {}", result.Text)
	}
}

func TestExecuteCommand_RejectsInvalidArgumentsLocally(t *testing.T) {
	f := newFixture(t)
	f.fake.PutCommand("echo", "", allTypesSchema)
	f.startDiscovery()
	for arguments, expectedMessage := range map[string]string{
		`[]`:                         "arguments must be an object",
		`{"s":`:                      "arguments cannot be parsed",
		`{}`:                         "s is missing",
		`{"s":null}`:                 "s must be of type string, not null",
		`{"s":"","z":1}`:             "z is not known (the arguments are a, b, e, f, n, o, s, u)",
		`{"s":"","o":{},"a":[1]}`:    "a.0 must be of type string, not number; o.k is missing",
		`{"s":"","o":"[]"}`:          "o must be of type object, not string",
		`{"s":"","n":0}`:             "n violates the schema: minimum: got 0, want 1",
		`{"s":"","e":"z"}`:           "e violates the schema: value must be one of 'x', 'y'",
		`{"s":"","f":[]}`:            "f must match one of the alternatives",
		`{"s":"","n":1e99999999}`:    "a number is out of range",
		`{"s":"","a":[1e-99999999]}`: "a number is out of range",
		`{"s":"","n":"1e99999999"}`:  "n must be of type integer, not string",
	} {
		_, err := f.executeCommand("echo", arguments, nil)
		assert.Equal(t, brokerv1.Reason_INVALID_ARGUMENT, brokererrors.GetReason(err), arguments)
		assert.ErrorContains(t, err, expectedMessage)
	}

	_, err := f.executeCommand("echo", `{"s":"","a":[`+strings.Repeat("1,", 50)+`1]}`, nil)
	assert.Len(t, brokererrors.ToRefusal(err).Violations, maxViolations)
	_, err = f.executeCommand("echo", `{"s":"","`+strings.Repeat("z", 1<<20)+`":1}`, nil)
	assert.Less(t, len(err.Error()), 2*maxQuotedCharacters)
	assert.Empty(t, f.fake.ListCalls())
}
