package setup_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestResolve_AssignsOmittedConsumerID(t *testing.T) {
	t.Parallel()
	withoutID := replacePairs(t, minimalFile, "id: 9, ", "")
	getConsumerID := func(contents ...string) int64 { return applyFiles(t, contents...).Projects[7].Consumers[0].ID }
	generatedID := getConsumerID(withoutID)

	assert.GreaterOrEqual(t, generatedID, int64(1_000_000_000))
	assert.Equal(t, generatedID, getConsumerID(withoutID, withoutID))
	assert.EqualValues(t, 9, getConsumerID(minimalFile, withoutID), "a stored ID is kept")

	takeID := func(id int64) string {
		consumer := fmt.Sprintf("path: acme, flows: [{id: %d, flow: review, version: v1}]}", id)
		return replacePairs(t, withoutID, "path: acme}", consumer)
	}
	assert.Equal(t, generatedID+1, getConsumerID(takeID(generatedID)))
	assert.Equal(t, generatedID, getConsumerID(minimalFile, takeID(9)))
}
