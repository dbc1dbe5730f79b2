package gitlab

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func TestExchangeCode_ToleratesClockOffset(t *testing.T) {
	fake, baseClient := startFakeGitLab(t)
	app := gitlabtest.SignIn{AppID: "app", Secret: "secret", RedirectURI: testAudience + "/callback", UserID: 5}
	fake.PutSignIn(app)
	client := NewOAuthClient(baseClient, app.AppID, app.Secret, app.RedirectURI)
	for _, offset := range []time.Duration{4 * time.Minute, -4 * time.Minute} {
		fake.SetClockOffset(offset)
		state, code := authorizeSignIn(t, client)

		userID, err := client.ExchangeCode(t.Context(), state, code)

		require.NoError(t, err, offset)
		assert.Equal(t, app.UserID, userID)
	}
}

func TestParseRetryAfter_MeasuresDateOnGitLabClock(t *testing.T) {
	header := http.Header{"Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}, "Retry-After": {"Mon, 01 Jan 2001 00:00:15 GMT"}}
	assert.Equal(t, 15*time.Second, parseRetryAfter(header))
}
