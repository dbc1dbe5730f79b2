package setup

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/broker/internal/directory"
	"example.com/broker/internal/platform/text"
)

const (
	// MaxID is the largest ID. Over MCP and in a token an ID is a JSON number, which many parsers represent exactly
	// only up to 2^53.
	MaxID = 1<<53 - 1

	maxStringBytes = 1024
)

// checkRequired reports whether value, the value of key in an entry of the given kind, is non-empty. If it is not, it
// records a problem. An omitted key has no line, so siblings, the entry's other values, supply one.
func (v *validator) checkRequired(kind, key string, value scalar, siblings ...scalar) bool {
	if value.value != "" {
		return true
	}
	line := value.line
	if !value.isSet() {
		line = findFirstLine(siblings...)
	}
	v.addProblem(line, "%s requires a value for %q", kind, key)
	return false
}

// linesByID maps each ID that the file defines for one kind of entry to the line that defines it.
type linesByID map[int64]int

// parseID parses value as the ID of an entry of the given kind, and adds it to idLines. It returns 0 if the ID is
// missing, invalid or already in idLines. siblings are as for checkRequired.
func (v *validator) parseID(kind string, idLines linesByID, value scalar, siblings ...scalar) int64 {
	if !v.checkRequired(kind, "id", value, siblings...) {
		return 0
	}
	id, err := strconv.ParseInt(value.value, 10, 64)
	if err != nil || id < 1 || id > MaxID {
		v.addProblem(value.line, "id must be an integer from 1 to %d, got %q", int64(MaxID), value.value)
		return 0
	}
	if firstLine, isDuplicate := idLines[id]; isDuplicate {
		v.addProblem(value.line, "id %d is already used on %s", id, v.sources.describeLine(firstLine))
		return 0
	}
	idLines[id] = value.line
	return id
}

// stringFormat is the syntax of one kind of string.
type stringFormat struct {
	pattern *regexp.Regexp
	// description completes the sentence "key must be ...".
	description string
}

var (
	nameFormat = stringFormat{
		regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`),
		"a name of letters, digits, _ . and -",
	}
	pathFormat = stringFormat{
		regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[.]?[A-Za-z0-9_][A-Za-z0-9_.-]*)*$`),
		"names of letters, digits, _ . and -, separated by /",
	}
	singleLineFormat = stringFormat{
		regexp.MustCompile(`^[^\pC\pZ]([^\p{Cc}]*[^\pC\pZ])?$`),
		"one line without leading or trailing whitespace",
	}
	gitNameFormat = stringFormat{
		regexp.MustCompile(`^[^\p{Cc}<>]+$`),
		"one line without < and >",
	}
	emailFormat = stringFormat{
		regexp.MustCompile(`^[^\pC\pZ<>@]+@[^\pC\pZ<>@]+$`),
		"an address such as name@example.com",
	}
)

var variableNamePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// checkVariableName requires name, the value of key, to be empty or the name of an environment variable. The problem
// does not quote name, because a common mistake is to write the secret itself there.
func (v *validator) checkVariableName(key string, name scalar) {
	if name.value != "" && (len(name.value) > maxStringBytes || !variableNamePattern.MatchString(name.value)) {
		v.addProblem(name.line, "%s must be an environment variable name of at most %d letters, digits and _",
			key, maxStringBytes)
	}
}

// parseString returns the text of value, the value of key, which must be empty or match format.
func (v *validator) parseString(key string, value scalar, format stringFormat) string {
	if len(value.value) > maxStringBytes {
		v.addProblem(value.line, "%s must be at most %d bytes, got %d", key, maxStringBytes, len(value.value))
	} else if value.value != "" && !format.pattern.MatchString(value.value) {
		v.addProblem(value.line, "%s must be %s, got %q", key, format.description, value.value)
	}
	return value.value
}

// parseBool parses value, the value of key, in any letter case. It returns defaultValue if value is not set.
func (v *validator) parseBool(key string, value scalar, defaultValue bool) bool {
	if !value.isSet() {
		return defaultValue
	}
	switch strings.ToLower(value.value) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	v.addProblem(value.line, "%s must be true or false, got %q", key, value.value)
	return false
}

var wordSeparatorReplacer = strings.NewReplacer(" ", "_", "-", "_")

// normalizeEnumValue converts value to snake case, so that "Security Manager" equals "security_manager".
func normalizeEnumValue(value string) string {
	return wordSeparatorReplacer.Replace(strings.ToLower(strings.TrimSpace(value)))
}

// parseEnum parses value, the value of key, as one of options. It returns defaultValue if value is not set.
func (v *validator) parseEnum[T ~string](key string, value scalar, options []T, defaultValue T) T {
	if !value.isSet() {
		return defaultValue
	}
	parsed := T(normalizeEnumValue(value.value))
	if !slices.Contains(options, parsed) {
		optionList := strings.Join(text.ToStrings(options), ", ")
		v.addProblem(value.line, "%s must be one of [%s], got %q", key, optionList, value.value)
	}
	return parsed
}

// parseAllowlist converts each item of list, the value of key, with convert. It returns nil only if key is omitted: the
// stored directory distinguishes null, which allows everything, from [], which allows nothing.
func (v *validator) parseAllowlist[T any](key string, list allowlist, convert func(key string, item scalar) T) []T {
	if list.IsZero() {
		return nil
	}
	var items []scalar
	if isNull(&list) {
		v.addProblem(list.Line, "%s must not be null; write [] to allow none, or omit the key to allow all", key)
	} else {
		v.addYAMLError(list.Load(&items, yaml.WithKnownFields()))
	}
	converted := make([]T, len(items))
	for i, item := range items {
		converted[i] = convert(key, item)
	}
	return converted
}

// indexByName maps the normalized result of getName to the ID of each of entries, and records a problem for each name
// that two entries share. key is the setup key of the name, and idLines has the entries that the file defines.
func (v *validator) indexByName[T any](
	key string, entries map[int64]*T, idLines linesByID, getName func(*T) string,
) map[string]int64 {
	idsByName := make(map[string]int64, len(entries))
	for _, id := range slices.Sorted(maps.Keys(entries)) {
		name := getName(entries[id])
		normalizedName := directory.NormalizeName(name)
		if otherID, isDuplicate := idsByName[normalizedName]; isDuplicate && name != "" {
			firstLine, line := min(idLines[id], idLines[otherID]), max(idLines[id], idLines[otherID])
			v.addProblem(line, "ids %d and %d both have the %s %q%s", otherID, id, key, name, v.describeOtherLine(firstLine))
		}
		idsByName[normalizedName] = id
	}
	return idsByName
}

// describeOtherLine returns a suffix that locates the other entry of a conflict, if there are several files and line is
// in one of them.
func (v *validator) describeOtherLine(line int) string {
	if line == 0 || len(v.sources) <= 1 {
		return ""
	}
	return "; see also " + v.sources.describeLine(line)
}
