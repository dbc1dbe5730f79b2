package setup

import (
	"errors"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v4"
)

// messageRewrites replace the YAML library's messages, which name Go types and parser states, with messages in the
// terms of the file.
var messageRewrites = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`^field (.*) not found in type .*`), `unknown key "$1"`},
	{regexp.MustCompile(`(?s)^cannot construct .* into \[\].*`), "expected a list, such as [a, b]"},
	{regexp.MustCompile(`(?s)^cannot construct .* into .*`), "expected a mapping, such as {key: value}"},
	{
		regexp.MustCompile(`^found character that cannot start any token`),
		"a tab or another character that cannot begin a value; indent with spaces, and quote a string that begins " +
			"with @, % or `",
	},
	{
		regexp.MustCompile(`^mapping values are not allowed in this context`),
		`a key cannot begin here; check the indentation, quote a string that contains ": ", and check that each ` +
			"preceding colon is followed by a space, not a no-break space (U+00A0)",
	},
	{regexp.MustCompile(`.*UTF-8.*`), "the file is not valid UTF-8; save it in that encoding"},
}

// addYAMLError records each problem in err, which is nil or an error of the YAML library.
func (v *validator) addYAMLError(err error) {
	if loadErrs, ok := errors.AsType[*yaml.LoadErrors](err); ok {
		for _, loadErr := range loadErrs.Errors {
			v.addLoadError(loadErr)
		}
	} else if loadErr, ok := errors.AsType[*yaml.LoadError](err); ok {
		v.addLoadError(loadErr)
	} else if err != nil {
		v.addProblem(0, "%v", err)
	}
}

// addLoadError records loadErr with its rewritten message, and the line of the enclosing construct if that differs.
func (v *validator) addLoadError(loadErr *yaml.LoadError) {
	message := loadErr.Message
	for _, rewrite := range messageRewrites {
		message = rewrite.pattern.ReplaceAllString(message, rewrite.replacement)
	}
	contextLine := loadErr.ContextMark.Line
	if contextLine != 0 && contextLine != loadErr.Mark.Line {
		message += fmt.Sprintf(" (%s that begins on line %d)", loadErr.ContextMsg, contextLine)
	}
	v.addProblem(loadErr.Mark.Line, "%s", message)
}
