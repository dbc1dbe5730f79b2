package text

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	// prefixedSecretPattern matches a JWT, and the tokens of the broker, GitLab, GitHub and the model providers.
	prefixedSecretPattern = regexp.MustCompile(
		`(?:eyJ|brk_|whsec_|gl(?:pat|oas|dt|rt|cbt|ptt|ft|imt|agent|soat)-|gh[pousr]_|\bsk-)[\w.+=-]{8,}`)
	// longWordPattern matches what could be a secret in base64url or hexadecimal.
	longWordPattern = regexp.MustCompile(`[\w-]{20,}`)
	longHexPattern  = regexp.MustCompile(`[[:xdigit:]]{32,}`)
)

// MaskLikelySecrets replaces each part of value that has the form of a token or a key, even if it is truncated. It also
// masks some harmless values, such as a commit SHA, and it cannot recognize a short password.
func MaskLikelySecrets(value string) string {
	value = prefixedSecretPattern.ReplaceAllLiteralString(value, MaskedSecret)
	value = longWordPattern.ReplaceAllStringFunc(value, func(word string) string {
		if isRandomWord(word) {
			return MaskedSecret
		}
		return word
	})
	return longHexPattern.ReplaceAllLiteralString(value, MaskedSecret)
}

// isRandomWord reports whether word has digits and letters of both cases, with more changes of case than a name has.
func isRandomWord(word string) bool {
	const minCaseChanges = 3
	caseChangeCount, isAfterLower := 0, false
	for _, character := range word {
		if isAfterLower && unicode.IsUpper(character) {
			caseChangeCount++
		}
		if unicode.IsLetter(character) {
			isAfterLower = unicode.IsLower(character)
		}
	}
	return caseChangeCount >= minCaseChanges && strings.ContainsFunc(word, unicode.IsDigit)
}
