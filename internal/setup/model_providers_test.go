package setup_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
)

func TestResolve_CachePricesDefaultToInputPrice(t *testing.T) {
	t.Parallel()
	actual := applyFiles(t, `model_providers:
  - { name: a, api: openai, url: "http://a", key_env: BROKER_MODEL_KEY_A, models: [{ name: "*", input: 2, output: 8 }] }`)

	const inputPrice = 2 * access.USD
	expected := access.ModelPrice{
		Name: "*", Input: inputPrice, Output: 8 * access.USD,
		CacheRead: inputPrice, CacheWrite: inputPrice, CacheWrite1h: inputPrice,
	}
	assert.Equal(t, []access.ModelPrice{expected}, actual.ModelProviders["a"].Models)
}

func TestResolve_RejectsInvalidModelProviders(t *testing.T) {
	t.Parallel()
	const validURL, validKey, validModel = "https://a", "BROKER_MODEL_KEY_A", "{ name: m, input: 1, output: 1 }"
	for _, testCase := range []struct{ url, keyEnv, models, expected string }{
		{"https://a/v1/", validKey, validModel, "must not end with /v1"},
		{"https://a?key=hunter2", validKey, validModel, "without a username, a password or a query"},
		{validURL, "BROKER_SECRET", validModel, "must begin with BROKER_MODEL_KEY_"},
		{validURL, "sk-hunter2", validModel, "must be an environment variable name"},
		{validURL, validKey, "", `requires a value for "models"`},
		{validURL, validKey, "{ name: m, input: 1 }", `requires a value for "output"`},
		{validURL, validKey, `{ name: "*-mini", input: 1, output: 1 }`, "only as its last character"},
		{validURL, validKey, validModel + ", " + validModel, "already has a price"},
		{validURL, validKey, "{ name: m, input: -1, output: 1 }", "from 0 to 10000"},
		{validURL, validKey, "{ name: m, input: 10001, output: 1 }", "from 0 to 10000"},
		{validURL, validKey, "{ name: m, input: 0.0000001, output: 1 }", "at most 6 decimal places"},
	} {
		const format = "model_providers: [{ name: a, api: openai, url: %q, key_env: %q, models: [%s] }]"
		_, err := applyFile(
			directory.NewEntries(),
			fmt.Sprintf(format, testCase.url, testCase.keyEnv, testCase.models),
			false,
		)
		if assert.ErrorContains(t, err, testCase.expected) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	_, err := applyFile(
		directory.NewEntries(),
		"flows: [{ id: 1, name: a, foundational: true, versions: [{ version: 1, model_provider: b }] }]",
		false,
	)
	assert.ErrorContains(t, err, `model_provider refers to "b"`)
}
