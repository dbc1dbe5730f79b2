package logtext

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var stylePattern = regexp.MustCompile("\x1b\\[[0-9;]+m")

// filterInChunks passes input through a Filter in chunks whose sizes getChunkSize returns. It asserts that each result is
// safe by itself.
func filterInChunks(t *testing.T, input string, secrets []string, getChunkSize func() int) string {
	t.Helper()
	filter := NewFilter(secrets)
	var output strings.Builder
	for input != "" {
		size := min(getChunkSize(), len(input))
		filtered := filter.FilterChunk([]byte(input[:size]))
		requireSafeText(t, filtered)
		output.WriteString(filtered)
		input = input[size:]
	}
	return output.String() + filter.Flush()
}

// requireSafeText asserts that content is UTF-8, and has no control characters but newline, tab and complete styles.
func requireSafeText(t *testing.T, content string) {
	t.Helper()
	isForbidden := func(character rune) bool {
		return (unicode.IsControl(character) && character != '\n' && character != '\t') || isDirectionOverride(character)
	}
	if !utf8.ValidString(content) || strings.ContainsFunc(stylePattern.ReplaceAllString(content, ""), isForbidden) {
		t.Fatalf("expected UTF-8 without control characters, got %q", content)
	}
}

func TestFilter_MasksAndSanitizes(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		input    string
		secrets  []string
		expected string
	}{
		"plain text":                   {"a\tb\n\n€🦊\n", []string{"hunter2"}, "a\tb\n\n€🦊\n"},
		"repeated secret":              {"hunter2 and hunter2", []string{"hunter2"}, "[MASKED] and [MASKED]"},
		"overlapping secrets":          {"<abcdef>", []string{"abcd", "cdef"}, "<[MASKED]>"},
		"nested secrets":               {"<abcdef>", []string{"cd", "abcdef"}, "<[MASKED]>"},
		"self-overlapping secret":      {"<ababa>", []string{"aba"}, "<[MASKED]>"},
		"secret with trailing newline": {"<hunter2>", []string{"hunter2\n"}, "<[MASKED]>"},
		"blank secrets":                {"a b", []string{"", " "}, "a b"},
		"secret with invalid UTF-8":    {"<a\xffb>", []string{"a\xffb"}, "<[MASKED]>"},
		"secret printed with CRLF":     {"<one\r\ntwo>", []string{"one\ntwo"}, "<[MASKED]>"},
		"secret split by a style":      {"<hun\x1b[31m\x1b[Kter2>", []string{"hunter2"}, "<[MASKED]\x1b[31m>"},
		"secret split by a control":    {"<hun\ater2>", []string{"hunter2"}, "<[MASKED]>"},
		"secret after an escape":       {"\x1b(hunter2", []string{"hunter2"}, "MASKED]"},
		"start of a secret at the end": {"<hunt", []string{"hunter2"}, "<hunt"},
		"invalid UTF-8 and NUL":        {"a\xffb\x00c\xe2\x82", nil, "a\uFFFDb\uFFFDc\uFFFD\uFFFD"},
		"progress bar":                 {"a\n\r10%\r\x1b[K20%\r\r\ndone\r\n\r\n", nil, "a\n10%\n20%\ndone\n\n"},
		"colors":                       {"\x1b[01;31ma\x1b[38;5;8mb\x1b[m", nil, "\x1b[1;31ma\x1b[38;5;8mb\x1b[0m"},
		"24-bit color":                 {"\x1b[48;2;1;8;255ma", nil, "\x1b[48;2;1;8;255ma"},
		"concealed and blinking text":  {"\x1b[8ma\x1b[5;32mb\x1b[58;5;1mc", nil, "a\x1b[32mbc"},
		"malformed styles":             {"\x1b[38;5ma\x1b[>4;2mb\x1b[999mc", nil, "abc"},
		"cursor and screen":            {"\x1b[2J\x1b[1;1H\x1b[?1049ha\x1bcb\x1b(0c\bd", nil, "abcd"},
		"title and clipboard":          {"\x1b]0;title\aa\x1b]52;c;eA==\x1b\\b", nil, "ab"},
		"hyperlink":                    {"\x1b]8;;https://example.com\x1b\\a\x1b]8;;\x1b\\", nil, "a"},
		"unterminated sequences":       {"\x1b]0;title\na\x1b[1\nb\x1b", nil, "\na\nb"},
		"long control string":          {"\x1bP" + strings.Repeat("x", maxControlStringBytes+1), nil, "x"},
		"C1 controls and DEL":          {"\u009b2J\u009da\x7f\x9b", nil, "2Ja\uFFFD"},
		"direction override":           {"a\u202eb\u200fc", nil, "a\uFFFDb\u200fc"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, chunkSize := range []int{1, 2, 3, 1 << 20} {
				actual := filterInChunks(t, test.input, test.secrets, func() int { return chunkSize })
				assert.Equal(t, test.expected, actual, "chunkSize %d", chunkSize)
			}
		})
	}
}

func TestFilter_ReturnsIncompleteLineImmediately(t *testing.T) {
	t.Parallel()
	filter := NewFilter([]string{"hunter2"})
	assert.Equal(t, "Downloading... ", filter.FilterChunk([]byte("Downloading... hun")))
	assert.Equal(t, "hung", filter.FilterChunk([]byte("g")))
}

func TestFilter_UsesBoundedMemory(t *testing.T) {
	t.Parallel()
	for _, repeated := range []string{"hunter", "\x1b[1m", "1;", "\xe2"} {
		filter := NewFilter([]string{"hunter2"})
		filter.FilterChunk([]byte("hun\x1b["))
		for range 100 {
			filter.FilterChunk([]byte(strings.Repeat(repeated, 1000)))
		}
		retainedCount := len(filter.rawMasker.pending.text) + len(filter.sanitizer.parameters) +
			len(filter.sanitizer.incompleteRune) + len(filter.textMasker.pending.text) + len(filter.textMasker.pending.styles)
		assert.Less(t, retainedCount, 2*maxRetainedStyles, "%q", repeated)
	}
}

func TestFilter_LeaksNoPartOfSecretAtAnyChunkBoundary(t *testing.T) {
	t.Parallel()
	// Only the secrets contain Greek letters, so any such letter in the output is a leak.
	secrets := []string{"αβγδεζαβγδεζαβ", "εζαβγ", "ππ", "σ\nτ"}
	fragments := slices.Concat(secrets, []string{
		"text", "\n", "\r", "\x00", "\xff", "€", "🦊", "\x1b", "\x1b[", "\x1b[1;32m", "\x1b[2J", "\x1b]0;title\a",
		"εζ\x1b[31mαβ\aγ", "σ\r\nτ",
	})
	random := rand.New(rand.NewPCG(1, 2))
	for iteration := range 2000 {
		var input strings.Builder
		for range random.IntN(40) {
			input.WriteString(fragments[random.IntN(len(fragments))])
		}
		maxChunkSize := 1 + random.IntN(30)
		actual := filterInChunks(t, input.String(), secrets, func() int { return 1 + random.IntN(maxChunkSize) })

		require.Equal(t, Sanitize(input.String(), secrets...), actual, "iteration %d", iteration)
		require.NotRegexp(t, `\p{Greek}`, actual, "iteration %d: %q", iteration, input.String())
	}
}

func FuzzFilter(f *testing.F) {
	f.Add("a hun\x1b[31mter2\r\n\xff\x1b]0;title\a€", "hunter2", uint8(0))
	f.Add("\x1b[38;2;1;2;3mababa\x1b[;m\u009b", "aba", uint8(2))
	f.Fuzz(func(t *testing.T, input, secret string, chunkSize uint8) {
		actual := filterInChunks(t, input, []string{secret}, func() int { return 1 + int(chunkSize) })
		requireSafeText(t, actual)
		if strings.Count(input, "\x1b") <= maxRetainedStyles {
			require.Equal(t, Sanitize(input, secret), actual)
		}
		// The broker sanitizes each chunk of a runner again, which must not change it.
		chunks := SplitChunks(actual, 128)
		for _, chunk := range chunks {
			require.Equal(t, chunk, Sanitize(chunk))
		}
		require.Equal(t, actual, strings.Join(chunks, ""))
		if secret = strings.TrimSpace(
			secret,
		); utf8.ValidString(secret) && secret != "" &&
			!strings.ContainsAny(secret, "[MASKED]") {
			require.NotContains(t, RemoveStyles(actual), secret)
		}
	})
}

func TestSplitChunks_KeepsCharactersAndStylesWhole(t *testing.T) {
	t.Parallel()
	content := strings.Repeat("🦊\x1b[38;2;100;100;100m€m", 100)
	for maxBytes := 128; maxBytes < 160; maxBytes++ {
		chunks := SplitChunks(content, maxBytes)
		for _, chunk := range chunks {
			requireSafeText(t, chunk)
			require.LessOrEqual(t, len(chunk), maxBytes)
		}
		require.Equal(t, content, strings.Join(chunks, ""))
	}
}

func TestMaskSecrets_ChangesOnlySecrets(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "\x1b[2J[MASKED]\r\nhunt", MaskSecrets("\x1b[2Jhunter2\r\nhunt", []string{"hunter2"}))
}
