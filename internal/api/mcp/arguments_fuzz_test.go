package mcp

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/pagination"
)

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{
		``,
		`null`,
		`[]`,
		`"{\"workflow_id\": \"7\"}"`,
		`{"workflow_id": 1e400, "first": -1, "after": 5}`,
		`{"goal": "\ud800", "dry_run": "TRUE"}`,
		`{"project_id": "acme%2Fweb", "url": "https://gitlab.example.com/acme/web/-/issues/1", "status": ["a", null]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		for _, served := range builtInTools {
			schema := served.spec.InputSchema
			args := decodeArguments(schema, raw)
			for name := range schema.Properties {
				args.readString(name)
				args.readOptionalBool(name)
				args.readEnumList(name, []string{"a", "b"})
				require.GreaterOrEqual(t, args.readPositiveInteger(name), int64(0))
			}
			args.readProject("Send one.")
			pageSize := args.readPageRequest().Size
			require.GreaterOrEqual(t, pageSize, int32(0))
			require.LessOrEqual(t, pageSize, int32(pagination.MaxSize))

			// An approval applies to the canonical text, which Postgres stores and the owner reads.
			canonical := args.formatCanonicalJSON()
			require.True(t, json.Valid([]byte(canonical)) && utf8.ValidString(canonical), canonical)
			require.Equal(t, canonical, decodeArguments(schema, []byte(canonical)).formatCanonicalJSON())
		}
	})
}
