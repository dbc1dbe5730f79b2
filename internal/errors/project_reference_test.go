package errors

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCheckProject_RejectsPasswords(t *testing.T) {
	t.Parallel()
	for _, reference := range []string{
		"https://ada:hunter2@example.com/acme/shop",
		" https://:hunter2@example.com/acme/shop",
		"https://ada:1234@example.com/acme/shop",
		"https://ada@corp.example:hunter2@example.com/acme/shop",
		"https://ada:hunter2/?#@example.com/acme/shop",
		"ssh://git:hunter2@example.com:22/acme/shop.git",
		"ada:hunter2@example.com/acme/shop",
	} {
		var violations Violations
		violations.CheckProject(reference)
		assert.Equal(t, "project must be a URL without a password", violations.String(), reference)
	}
}

func TestCheckProject_AcceptsReferencesWithoutPassword(t *testing.T) {
	t.Parallel()
	for _, reference := range []string{
		"", "7", "\tacme/shop\n", "git@example.com:acme/shop.git", "ssh://git@example.com:2222/acme/shop.git",
		"https://ada@example.com/acme/shop.git", "https://example.com/acme/shop/-/tree/main?ref_type=heads",
		"https://example.com:8443/acme/shop/-/blob/main/node_modules/@types/x",
		"https://[::1]:8443/acme/shop/-/commits?author=a:b@example.com",
	} {
		var violations Violations
		violations.CheckProject(reference)
		assert.Empty(t, violations, reference)
	}
}

func TestCheckProject_RejectsBlankAndMultilineReferences(t *testing.T) {
	t.Parallel()
	for reference, expected := range map[string]string{" ": "white space", "acme/\nshop": "one line"} {
		var violations Violations
		violations.CheckProject(reference)
		assert.Contains(t, violations.String(), expected)
	}
}

func TestNewProjectNotFound_OmitsUserInfoAndQuery(t *testing.T) {
	t.Parallel()
	for reference, expected := range map[string]string{
		//nolint:gocritic // The white space is the input under test.
		" acme/shop\n":                                        "acme/shop",
		"https://hunter2@example.com/acme/shop":               "https://example.com/acme/shop",
		"https://ada:1/hunter2@example.com/acme/shop":         "https://example.com/acme/shop",
		"hunter2@example.com:acme/shop.git":                   "example.com:acme/shop.git",
		"ada%3Ahunter2%40example.com%2Facme%2Fshop":           "example.com%2Facme%2Fshop",
		"https://example.com/acme/shop?private_token=hunter2": "https://example.com/acme/shop",
		"acme/shop/-/blob/main/@types/x#hunter2":              "acme/shop",
	} {
		for _, refusal := range []*Refusal{
			NewProjectNotFound(reference),
			NewDelegatedProjectNotFound(reference, "ada"),
			NewProjectOnOtherHost(reference, "https://gitlab.example"),
		} {
			assert.Contains(t, refusal.Error(), "The project "+expected+" ")
			assert.NotContains(t, refusal.Error(), "hunter2")
		}
	}
}
