package text_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/platform/text"
)

func TestMaskLikelySecrets_MasksTokensAndKeys(t *testing.T) {
	for _, secret := range []string{
		"eyJhbGciOi.eyJzdWIi.c2ln", "brk_exampleexample", "glpat-exampleexample", "sk-ant-exampleexample",
		"aB3dE5gH7jK9mN1pQ3sT5", strings.Repeat("0f", 16),
	} {
		assert.Equal(t, `write "`+text.MaskedSecret+`"`, text.MaskLikelySecrets(`write "`+secret+`"`), secret)
	}
}

func TestMaskLikelySecrets_KeepsNames(t *testing.T) {
	const expected = "GET /api/v4/projects/7/repository/branches/PROJ-123-Fix-the-task-scheduler OUTSIDE_SESSION_SCOPE"
	assert.Equal(t, expected, text.MaskLikelySecrets(expected))
}
