package gitlabproxy

import (
	"bytes"
	"net/url"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzReadPushRequest(f *testing.F) {
	command := formatCommand(oldObjectID, newObjectID, "refs/heads/duo/1/work")
	for _, seed := range []string{
		"",
		flushPacket,
		"0001",
		encodePackets("push-cert"),
		encodePackets(command) + flushPacket + "PACK",
		encodePackets("shallow "+oldObjectID, command+"\x00 report-status side-band-64k\n", command+"2\x00atomic") +
			flushPacket,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		expected, err := readPushRequest(bytes.NewReader(body))
		if err != nil {
			return
		}
		if len(strings.Join(expected.capabilities, " ")) >= 1000 {
			return // joined on one line, the capabilities exceed the length that commandLinePattern accepts
		}
		encoded := bytes.NewBuffer(append(expected.encodeCommands(), "PACK"...))
		actual, err := readPushRequest(encoded)
		require.NoError(t, err)
		require.Equal(t, expected, actual)
		require.Equal(t, "PACK", encoded.String())
	})
}

func FuzzMatchesPath(f *testing.F) {
	for _, name := range []string{
		"README.md", "docs/a b.md", "..", "a/../b", "%2e%2e", `a\b`, "a//b", "\x00", "\xff", "",
	} {
		f.Add("12", name)
	}
	f.Add("+1", "name")
	f.Fuzz(func(t *testing.T, id, name string) {
		if !routePattern("issues/#/*").matchesPath([]string{"issues", id, name}) {
			return
		}
		number, err := strconv.ParseInt(id, 10, 64)
		require.NoError(t, err)
		require.Equal(t, id, strconv.FormatInt(max(number, 1), 10))
		require.Equal(t, "/files/"+name, path.Clean("/files/"+name), "path normalization must not change the name")
		if decoded, err := url.PathUnescape(name); err == nil {
			require.Equal(t, name, decoded, "a second decoding must not change the name")
		}
	})
}
