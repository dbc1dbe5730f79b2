package gitlab

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func TestCanMerge_AppliesMatchingRules(t *testing.T) {
	for _, testCase := range []struct {
		pattern  string
		level    int
		expected bool
	}{
		{"main", gitlabtest.Maintainer, true},
		{"ma*", gitlabtest.Maintainer, true},
		{"main", 0, false},
		{"ma", gitlabtest.Maintainer, false},
		{"m.in", gitlabtest.Maintainer, false},
	} {
		fixture := newRunnerFixture(t)
		fixture.fake.SetProtected(runnerProjectID, "main", true, 0)
		fixture.fake.SetProtected(runnerProjectID, testCase.pattern, true, testCase.level)

		actual, err := fixture.client.CanMerge(t.Context(), runnerProjectID, 1)

		require.NoError(t, err)
		assert.Equal(t, testCase.expected, actual, testCase)
	}
}
